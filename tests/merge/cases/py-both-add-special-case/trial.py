def fare(trip):
    if trip.child:
        cost = price(trip.miles, trip.deck) // 2
    else:
        if trip.night:
            cost = 99
        else:
            cost = price(trip.miles, trip.deck)
    return cost
