def bow():
    return 10


def mast():
    return 2


def stern():
    return 3
