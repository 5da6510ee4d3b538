def bow():
    return 1


def mast():
    return 2


def stern():
    return 3
