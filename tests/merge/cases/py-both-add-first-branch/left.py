if kind == "van":
    refuse()
elif kind == "car":
    charge(9)
else:
    charge(1)
