def max(x): return 1
def g(x): return x
