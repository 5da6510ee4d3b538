def fare(base):
<<<<<<< left
    return base + 1
=======
    return base * 2
>>>>>>> right
