greet("welcome", name)
