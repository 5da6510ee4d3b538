from ferry import (
    bow,
    deck,
    keel,
)
