const seats = rows.filter(isFree, cabin).sort(byDeck);
