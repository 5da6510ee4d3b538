if ready:
<<<<<<< left
    sail()
=======
    load()
>>>>>>> right
