def fare(trip):
    return price(trip.miles, trip.deck)
