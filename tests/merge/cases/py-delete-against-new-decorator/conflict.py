<<<<<<< left
=======
@cache
def bow():
    pass
>>>>>>> right


def stern():
    pass
