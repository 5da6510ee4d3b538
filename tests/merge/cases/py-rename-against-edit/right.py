def fare(distance):
    return distance * RATE + FEE + TAX
