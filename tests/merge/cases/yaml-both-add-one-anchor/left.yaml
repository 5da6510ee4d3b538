base: &b {x: 1}
one: &d
  k: 1
