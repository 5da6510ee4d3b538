if ready:
    load()

    # Then go.

    sail()
stop()
