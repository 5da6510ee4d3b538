class A:
    a = 2
    """About a, at length."""
