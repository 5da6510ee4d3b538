def fare():
    """In pounds."""
    return 5
