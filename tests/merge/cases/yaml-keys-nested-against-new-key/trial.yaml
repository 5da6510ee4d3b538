app:
  a: 1
  b: 2
c: 3
