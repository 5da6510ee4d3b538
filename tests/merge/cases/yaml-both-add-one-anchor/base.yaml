base: &b {x: 1}
