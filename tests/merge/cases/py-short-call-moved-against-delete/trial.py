def f(x):
    if x:
        a(x)
        flush()
    b(x)
