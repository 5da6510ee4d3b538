def a():
    one()


# About b.
def b():
    two()


def c():
    three()
