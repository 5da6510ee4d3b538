def fare():
    return cost, tip
