if kind == "car":
    charge(9, tax=True)
else:
    charge(1)
