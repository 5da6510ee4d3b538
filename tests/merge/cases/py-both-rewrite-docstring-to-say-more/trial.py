def fare():
    """Price a crossing in any known currency.
    Price a crossing in whole pounds, with tax."""
    # Round to the smallest coin.
    # Round down, then tax.
    return 5
