def fare(
    miles,
    # How far.

    # No more.
):
    pass
