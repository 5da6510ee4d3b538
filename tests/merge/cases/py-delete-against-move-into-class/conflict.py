class A:
    x = 1
<<<<<<< left
=======

    def fare(self, miles):
        rate = lookup(miles)
        return rate * miles
>>>>>>> right
