const seats = rows.filter(isFree).sort(byDeck);
