def load(path: str | bytes) -> dict | None:
    pass
