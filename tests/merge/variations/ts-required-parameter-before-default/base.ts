function f(a: A) {}
