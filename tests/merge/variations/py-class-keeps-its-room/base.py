import os


def f(): ...
