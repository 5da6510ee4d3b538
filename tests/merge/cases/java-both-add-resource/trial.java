class A { void f() { try (A a = x(); B b = y(); C c = z()) { } } }
