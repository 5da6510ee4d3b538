"""Trial merges of one agent's work with the target and everyone else's. Nothing here writes to the store."""
