class U:
    a: int
    b: int = 0
