from ferry import (
    bow,
    cabin,
    deck,
    keel,
    mast,
)
