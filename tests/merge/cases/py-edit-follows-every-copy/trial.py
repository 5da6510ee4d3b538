def fare(trip):
    if trip.night:
        with surcharge():
            return price(trip.miles, trip.deck, tax=True)
    else:
        return price(trip.miles, trip.deck, tax=True)
