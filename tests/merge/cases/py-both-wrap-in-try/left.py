def load(path):
    try:
        return parse(read(path))
    except OSError:
        return None
