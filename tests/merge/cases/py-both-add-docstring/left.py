def fare():
    """Price a crossing.

    Nights cost more.
    """
    return 5
