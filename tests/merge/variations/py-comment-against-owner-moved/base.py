def a():
    one()


def b():
    two()


def c():
    three()
