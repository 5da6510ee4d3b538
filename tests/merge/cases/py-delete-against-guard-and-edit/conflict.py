import os


if os.name:
<<<<<<< left
=======
    def fare(miles):
        rate = lookup(miles)
        return rate + miles
>>>>>>> right
