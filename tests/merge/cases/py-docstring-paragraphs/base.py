def fare(distance):
    """Price a crossing.

    :param distance: In miles.
    """
