def fare(distance, rate=2):
    return price(distance, rate=rate)
