import a
import b
# Slow to load.
import z
