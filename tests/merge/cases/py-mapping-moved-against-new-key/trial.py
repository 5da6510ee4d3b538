o = {'b': 2, **rest, 'a': 1}
