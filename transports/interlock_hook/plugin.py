"""The manifest of `interlock-hook`. It is not in `__init__`, which the client must import for free."""

INTERLOCK_API = 1
