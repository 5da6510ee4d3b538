greet('hello', name)
