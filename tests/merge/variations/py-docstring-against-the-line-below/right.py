def fare():
    """In pounds."""
    return 500
