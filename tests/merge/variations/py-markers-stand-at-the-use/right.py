import a
import c


def f():
    one()


def g():
    two()


def h():
    f()
