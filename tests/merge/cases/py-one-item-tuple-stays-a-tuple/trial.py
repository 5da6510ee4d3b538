PORTS = ("dover",)
