async def f():
    a()
    b()
    await c()
