base: &b {x: 1}
two: &d
  k: 2
