@cache
def bow():
    pass


# Amidships.
@cache
def mast():
    pass


@cache
def stern():
    pass
