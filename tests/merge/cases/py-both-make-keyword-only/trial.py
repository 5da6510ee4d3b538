def fare(miles, *, night=False, child=False):
    pass
