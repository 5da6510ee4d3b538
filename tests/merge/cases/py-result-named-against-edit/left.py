def fare(trip):
    cost = price(trip.miles, trip.deck)
    log(cost)
    return cost
