class U:
    a: int
    b: int = 0
    c: int
