const seats = rows.filter(isFree, cabin);
