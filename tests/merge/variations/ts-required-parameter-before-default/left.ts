function f(a: A, b = 1) {}
