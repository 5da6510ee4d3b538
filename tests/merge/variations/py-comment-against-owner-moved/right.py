def a():
    one()


def c():
    three()


def b():
    two()
