def fare():
    return 5


def sum(fares):
    return 0


def total(fares):
    return sum(fares)
