def f():
    b()
    new()
    a()
    return 1
