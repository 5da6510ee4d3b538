__all__ = [
    "x",
    "b",
    "c",
    "new",
]
