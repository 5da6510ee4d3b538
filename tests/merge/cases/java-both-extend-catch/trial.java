class A { void f() { try { a(); } catch (A | B | C e) { } } }
