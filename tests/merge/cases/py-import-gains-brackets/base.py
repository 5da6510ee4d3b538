from ferry import deck, hull
