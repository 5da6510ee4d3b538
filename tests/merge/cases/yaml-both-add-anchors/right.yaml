a: &a 1
c: &c {k: *a}
run: rm *.pyc && echo *x # &b
