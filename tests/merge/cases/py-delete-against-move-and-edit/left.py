def f():
    one()
    two()
    three(3)
