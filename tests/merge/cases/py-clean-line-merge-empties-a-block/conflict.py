if ready:

<<<<<<< left
    # Then go.

    sail()
=======
    load()

    # Then go.
>>>>>>> right

stop()
