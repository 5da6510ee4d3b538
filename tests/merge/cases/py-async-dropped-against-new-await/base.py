async def f():
    a()
    b()
    c()
