PORTS = [
    "dover"  # busiest
]
