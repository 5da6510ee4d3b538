import os


if os.name:
    def fare(miles):
        rate = lookup(miles)
        return rate + miles
