const seats = rows.filter(isFree);
