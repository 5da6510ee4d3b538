if ready:
    sail()
