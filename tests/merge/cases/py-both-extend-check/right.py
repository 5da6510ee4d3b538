if isinstance(path, (str, bytes)):
    load(path)
