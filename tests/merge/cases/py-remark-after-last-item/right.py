PORTS = [
    "dover",  # busiest
    "ostend"
]
