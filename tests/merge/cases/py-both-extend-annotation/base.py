def load(path: str) -> dict:
    pass
