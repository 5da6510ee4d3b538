if kind == "car":
    charge(9)
else:
    charge(1)
