A = [
    None,
    a,
    b,
]
