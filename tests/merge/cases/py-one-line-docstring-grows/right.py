def fare():
    """Price a crossing.

    Children pay half.
    """
