if isinstance(path, (str, Path, bytes)):
    load(path)
