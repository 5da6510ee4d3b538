if ready:
    load()
