def fare(trip):
    return round(price(trip.miles, trip.deck), 2)
