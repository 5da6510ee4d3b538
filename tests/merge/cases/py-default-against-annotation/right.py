def load(path, mode="r"):
    pass
