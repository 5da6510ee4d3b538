class Deck:
    lit = False
