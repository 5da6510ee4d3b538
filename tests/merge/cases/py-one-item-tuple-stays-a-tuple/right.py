PORTS = ("dover", "ostend")
