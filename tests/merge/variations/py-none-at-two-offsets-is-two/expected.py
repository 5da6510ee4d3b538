A = [
    None,
    a,
    b,
    None,
]
