from .child import child
from .night import night

__all__ = ["night", "child"]
