def f():
    flush(queue, now, force, 1)
    one()
    two()
    three(3)
