def fare(distance):
    """Price a crossing.

    :param distance: In miles.
    :param night: After ten.
    :param child: Under twelve.

    .. versionadded:: 2
        Night fares.

    .. versionadded:: 2
        Child fares.
    """
