def fare(
    miles=1,
    # How far.

    # No more.
<<<<<<< left
=======
    deck,
>>>>>>> right
):
    pass
