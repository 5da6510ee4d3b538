class A:
    a: int = 1
    """About a."""
