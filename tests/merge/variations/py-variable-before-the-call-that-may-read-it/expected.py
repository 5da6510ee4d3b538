def make():
    return 1


LIMIT = 3


app = make()
