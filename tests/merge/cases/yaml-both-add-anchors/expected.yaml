a: &a 1
b: &b [*a]
c: &c {k: *a}
run: rm *.pyc && echo *x # &b
