def fare():
    return cost, tax
