if kind == "van":
    refuse()
elif kind == "car":
    charge(9, tax=True)
else:
    charge(1)
