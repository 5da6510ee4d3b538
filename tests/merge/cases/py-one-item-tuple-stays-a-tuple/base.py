PORTS = ("dover", "calais", "ostend")
