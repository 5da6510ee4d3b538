def fare():
    return cost, tax, tip
