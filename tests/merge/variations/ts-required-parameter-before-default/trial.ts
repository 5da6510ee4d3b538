function f(a: A, c: C, b = 1) {}
