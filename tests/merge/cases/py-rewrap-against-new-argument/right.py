total = add(fare, tax, tip)
