class Deck:
    seats = 0
    lit = False
