import os


class A:
    pass


def f(): ...
