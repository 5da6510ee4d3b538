def bow():
    pass


def stern():
    pass
