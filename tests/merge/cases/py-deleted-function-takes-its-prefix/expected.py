@cache
def bow():
    pass


@cache
def stern():
    pass
