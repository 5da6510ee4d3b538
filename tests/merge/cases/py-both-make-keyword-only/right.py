def fare(miles, *, child=False):
    pass
