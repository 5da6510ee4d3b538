if ready:

    # Then go.

    sail()
stop()
