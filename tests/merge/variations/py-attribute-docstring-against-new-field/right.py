class A:
    a: int = 1
    b: int = 2
