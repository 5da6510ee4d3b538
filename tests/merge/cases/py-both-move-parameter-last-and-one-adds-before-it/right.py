def f(x, b=0, c=0, a=0):
    pass
