def f(x):
    flush()
    if x:
        a(x)
    b(x)
