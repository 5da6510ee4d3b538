from .night import night

__all__ = ["night"]
