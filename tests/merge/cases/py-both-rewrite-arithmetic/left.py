def fare(base):
    return base + 1
