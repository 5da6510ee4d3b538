class U:
    a: int
    b: int
    c: int
