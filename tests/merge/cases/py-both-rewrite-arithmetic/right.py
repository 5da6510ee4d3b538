def fare(base):
    return base * 2
