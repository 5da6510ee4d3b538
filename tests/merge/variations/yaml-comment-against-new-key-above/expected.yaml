a: 1
c: 3
# About b.
b: 2
