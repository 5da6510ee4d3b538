total = add(fare, tax)
