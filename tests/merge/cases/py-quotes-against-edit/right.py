greet('welcome', name)
