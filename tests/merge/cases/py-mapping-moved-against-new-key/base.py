o = {'a': 1, **rest}
