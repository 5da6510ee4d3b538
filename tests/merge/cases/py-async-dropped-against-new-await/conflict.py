<<<<<<< left
def f():
    a()
    b()
    c()
=======
async def f():
    a()
    b()
    await c()
>>>>>>> right
