def f(x): return 1
def g(x): return max(x)
