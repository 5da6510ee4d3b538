import a
import b
import c


def first():
    one()


def g():
    two()


def h():
<<<<<<< left
    three()
=======
    f()
>>>>>>> right
