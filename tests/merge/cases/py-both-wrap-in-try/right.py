def load(path):
    try:
        return parse(read(path))
    except ValueError:
        return []
