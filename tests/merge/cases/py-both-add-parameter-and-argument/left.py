def fare(distance, rate=2, night=False):
    return price(distance, rate=rate, night=night)
