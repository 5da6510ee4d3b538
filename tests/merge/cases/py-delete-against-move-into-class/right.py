class A:
    x = 1

    def fare(self, miles):
        rate = lookup(miles)
        return rate * miles
