@cache
def bow():
    pass
