class Deck(Lit):
    pass
