def load(path, mode: str):
    pass
