def fare(trip):
    cost = price(trip.miles, trip.deck)
    log(cost)
    cache[trip] = cost
    return cost
