def fare(
    miles,
    # How far.

    # No more.
    deck,
):
    pass
