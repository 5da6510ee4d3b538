from ferry import (
    deck,
    hull,
    keel,
    mast,
)
