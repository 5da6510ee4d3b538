import a
import b


def first():
    one()


def g():
    two()


def h():
    three()
