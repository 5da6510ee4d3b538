class A:
    x = 1


def fare(miles):
    rate = lookup(miles)
    return rate * miles
