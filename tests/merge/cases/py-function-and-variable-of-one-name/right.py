def f():
    a()
    g = 1
    return x
