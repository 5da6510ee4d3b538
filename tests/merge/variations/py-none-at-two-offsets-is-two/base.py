A = [
    a,
    b,
]
