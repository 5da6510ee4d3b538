import os

X = 1


def f(): ...
