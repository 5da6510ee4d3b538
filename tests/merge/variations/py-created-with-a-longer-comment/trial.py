# Licence.
# More.

A = 1
