from .child import child

__all__ = ["child"]
