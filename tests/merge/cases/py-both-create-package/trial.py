from .night import night
from .child import child

__all__ = ["night", "child"]
