def load(path):
    try:
        text = read(path)
        rows = parse(text)
    except OSError:
        rows = []
    return rows
