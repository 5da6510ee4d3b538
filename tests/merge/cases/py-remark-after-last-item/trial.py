PORTS = [
    "dover",  # busiest
    "calais",  # nearest
    "ostend"
]
