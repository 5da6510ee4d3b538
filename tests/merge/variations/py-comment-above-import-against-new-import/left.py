import a
# Slow to load.
import z
