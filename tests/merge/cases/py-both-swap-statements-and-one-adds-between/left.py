def f():
    b()
    a()
    return 1
