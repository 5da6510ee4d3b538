def fare(trip):
    cost = price(trip.miles, trip.deck, tax=True)
    log(cost)
    return cost
