class U:
    a: int
    b: int
