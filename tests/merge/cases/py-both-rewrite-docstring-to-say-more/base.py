def fare():
    """Price a crossing in pence."""
    # Round up.
    return 5
