def a():
    one()


def c():
    three()


# About b.
def b():
    two()
