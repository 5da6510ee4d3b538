def book(seat, **extra):
    pass
