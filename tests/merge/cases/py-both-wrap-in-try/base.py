def load(path):
    return parse(read(path))
