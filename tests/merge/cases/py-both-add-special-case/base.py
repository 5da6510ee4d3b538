def fare(trip):
    cost = price(trip.miles, trip.deck)
    return cost
