greet("hello", name)
