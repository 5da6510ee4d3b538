def f():
    a()
    x()
    # Why b.
    b()
