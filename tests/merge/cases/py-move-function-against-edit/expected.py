def mast():
    return 2


def stern():
    return 3


def bow():
    return 10
