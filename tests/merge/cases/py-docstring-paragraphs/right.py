def fare(distance):
    """Price a crossing.

    :param distance: In miles.
    :param child: Under twelve.

    .. versionadded:: 2
        Child fares.
    """
