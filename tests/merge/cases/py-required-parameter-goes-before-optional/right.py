def book(seat, deck, **extra):
    pass
