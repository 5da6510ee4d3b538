def load(path):
    try:
        try:
            return parse(read(path))
        except OSError:
            return None
    except ValueError:
        return []
