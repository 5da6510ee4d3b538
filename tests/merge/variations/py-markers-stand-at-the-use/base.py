import a


def f():
    one()


def g():
    two()


def h():
    three()
