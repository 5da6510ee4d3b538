def fare(miles, *, night=False):
    pass
