def fare(distance):
    return price(distance)
