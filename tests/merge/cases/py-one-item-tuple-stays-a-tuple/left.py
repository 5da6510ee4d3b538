PORTS = ("dover", "calais")
