from ferry import deck
