class Deck(Heated):
    pass
