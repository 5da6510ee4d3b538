import os


class A:
    pass


X = 1


def f(): ...
