class A:
    a: int = 1
