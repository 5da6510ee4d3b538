a: 1
# About b.
b: 2
