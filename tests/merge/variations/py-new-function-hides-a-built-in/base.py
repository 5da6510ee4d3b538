def fare():
    return 5
