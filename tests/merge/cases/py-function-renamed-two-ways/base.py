def fare():
    pass
