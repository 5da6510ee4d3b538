def load(path, mode):
    pass
