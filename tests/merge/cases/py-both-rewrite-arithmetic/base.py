def fare(base):
    return base
