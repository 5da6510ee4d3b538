if isinstance(path, (str, Path)):
    load(path)
