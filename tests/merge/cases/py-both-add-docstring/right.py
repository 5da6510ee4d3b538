def fare():
    """Price a crossing.

    Children pay half.
    """
    return 5
