services:
  a: 1
