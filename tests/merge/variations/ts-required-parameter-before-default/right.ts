function f(a: A, c: C) {}
