def fare():
    return 5


def total(fares):
    return fares.get("sum")
