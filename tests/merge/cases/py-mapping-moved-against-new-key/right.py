o = {'a': 1, 'b': 2, **rest}
