<<<<<<< left
def ping(host, timeout=1):
=======
def ping(host, timeout=5):
>>>>>>> right
    pass
