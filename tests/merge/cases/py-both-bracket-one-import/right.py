from ferry import (
    cabin,
    deck,
    mast,
)
