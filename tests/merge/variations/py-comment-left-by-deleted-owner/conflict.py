def f():
    a()
<<<<<<< left
    # Why b.
    b()
=======
>>>>>>> right
    c()
