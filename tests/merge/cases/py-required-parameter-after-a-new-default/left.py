def fare(
    miles=1,
    # How far.

    # No more.
):
    pass
