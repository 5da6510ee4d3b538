<<<<<<< left
def price():
=======
def cost():
>>>>>>> right
    pass
