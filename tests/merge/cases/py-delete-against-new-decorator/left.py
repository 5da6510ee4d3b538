def stern():
    pass
