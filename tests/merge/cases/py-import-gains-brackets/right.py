from ferry import deck, hull, mast
