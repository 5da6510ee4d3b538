def fare():
    return 5


def get(name):
    return 0


def total(fares):
    return fares.get("sum")
