def fare(miles):
    pass
