o = {**rest, 'a': 1}
