if ready:
    load()

    # Then go.

stop()
