def fare(
    distance,
    rate=2,
    night=False,
    child=False,
):
    return price(
        distance,
        rate=rate,
        night=night,
        child=child,
    )
