def fare():
    """Price a crossing."""
