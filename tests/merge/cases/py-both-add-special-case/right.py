def fare(trip):
    if trip.child:
        cost = price(trip.miles, trip.deck) // 2
    else:
        cost = price(trip.miles, trip.deck)
    return cost
