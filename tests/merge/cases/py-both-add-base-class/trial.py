class Deck(Lit, Heated):
    pass
