def fare():
    """In pounds, rounded."""
    return 5
