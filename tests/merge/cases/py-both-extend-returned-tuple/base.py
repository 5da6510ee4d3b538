def fare():
    return cost
