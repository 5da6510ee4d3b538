b: *x
a: &x 1
