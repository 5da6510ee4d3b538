def fare(distance, night=
    return price(distance)
