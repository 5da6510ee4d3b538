__all__ = [
    "new",
    "x",
    "b",
    "c",
]
