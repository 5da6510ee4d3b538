def fare():
    """In pounds, rounded."""
    return 500
