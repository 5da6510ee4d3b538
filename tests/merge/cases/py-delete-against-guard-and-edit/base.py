import os


def fare(miles):
    rate = lookup(miles)
    return rate * miles
