import sys


def read(path):
    return open(path)
