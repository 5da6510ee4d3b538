def load(path: str | Path) -> dict:
    pass
