def f(x, a=0, b=0, c=0):
    pass
