def f():
    a()
    # Why b.
    b()
    c()
