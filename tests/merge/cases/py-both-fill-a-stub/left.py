class Deck:
    seats = 0
