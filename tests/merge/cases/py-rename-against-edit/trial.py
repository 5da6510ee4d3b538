def price(distance):
    return distance * RATE + FEE + TAX
