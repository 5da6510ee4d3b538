def fare(
<<<<<<< left
    miles=1,
    # How far.

    # No more.
=======
    miles,
    # How far.

    # No more.
    deck,
>>>>>>> right
):
    pass
