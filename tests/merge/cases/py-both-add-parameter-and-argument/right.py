def fare(
    distance,
    rate=2,
    child=False,
):
    return price(
        distance,
        rate=rate,
        child=child,
    )
