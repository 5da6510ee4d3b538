def bow():
    pass


# Amidships.
@cache
def mast():
    pass


def stern():
    pass
