def load():
    return 1


def load_old():
    return 0


def save():
    return 2
