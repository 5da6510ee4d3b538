def fare(trip):
    cost = price(trip.miles, trip.deck)
    cache[trip] = cost
    return cost
