def fare():
    return 5


def get(name):
    return 0
