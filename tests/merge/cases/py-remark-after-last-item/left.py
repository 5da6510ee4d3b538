PORTS = [
    "dover",  # busiest
    "calais"  # nearest
]
