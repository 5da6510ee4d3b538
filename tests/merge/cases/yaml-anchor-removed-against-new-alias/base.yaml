k: 1
base: &b
  x: 1
