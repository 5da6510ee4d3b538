if ready:
    load()
    sail()
