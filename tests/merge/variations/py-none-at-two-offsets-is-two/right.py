A = [
    a,
    b,
    None,
]
