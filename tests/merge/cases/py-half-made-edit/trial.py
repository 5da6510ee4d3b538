def fare(distance, night=
    return price(distance, 2)
