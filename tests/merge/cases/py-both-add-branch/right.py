def rate(kind):
    if kind == "car":
        return 9
    elif kind == "bike":
        return 2
    return 1
