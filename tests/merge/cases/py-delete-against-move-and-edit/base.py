def f():
    one()
    two()
    flush(queue, now, force)
    three()
