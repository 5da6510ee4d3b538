def load(path: str | Path | bytes) -> dict | None:
    pass
