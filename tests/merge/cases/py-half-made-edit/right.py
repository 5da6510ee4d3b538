def fare(distance):
    return price(distance, 2)
