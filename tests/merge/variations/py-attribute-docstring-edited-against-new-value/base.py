class A:
    a = 1
    """About a."""
