def f():
    a()
    def g(): ...
    return x
