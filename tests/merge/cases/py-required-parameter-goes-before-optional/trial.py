def book(seat, deck, meal=None, **extra):
    pass
