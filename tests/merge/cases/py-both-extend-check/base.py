if isinstance(path, str):
    load(path)
