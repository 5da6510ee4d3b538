class A { void f() { try (A a = x(); C c = z()) { } } }
