def f():
    a()
    def g(): ...
    g = 1
    return x
