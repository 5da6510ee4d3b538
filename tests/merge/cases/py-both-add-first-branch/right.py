if kind == "bike":
    wave()
elif kind == "car":
    charge(9)
else:
    charge(1)
