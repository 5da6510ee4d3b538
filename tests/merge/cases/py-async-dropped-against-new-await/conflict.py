<<<<<<< left
def f():
=======
async def f():
>>>>>>> right
    a()
    b()
<<<<<<< left
    c()
=======
    await c()
>>>>>>> right
