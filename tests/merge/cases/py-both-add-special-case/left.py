def fare(trip):
    if trip.night:
        cost = 99
    else:
        cost = price(trip.miles, trip.deck)
    return cost
