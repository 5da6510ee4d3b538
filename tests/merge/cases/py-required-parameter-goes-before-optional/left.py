def book(seat, meal=None, **extra):
    pass
