def load(path, mode: str="r"):
    pass
