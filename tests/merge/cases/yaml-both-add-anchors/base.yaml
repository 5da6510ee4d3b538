a: &a 1
