def rate(kind):
    if kind == "car":
        return 9
    return 1
