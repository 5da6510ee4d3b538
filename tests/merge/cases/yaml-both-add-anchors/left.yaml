a: &a 1
b: &b [*a]
