def fare(distance):
    """Price a crossing.

    :param distance: In miles.
    :param night: After ten.

    .. versionadded:: 2
        Night fares.
    """
