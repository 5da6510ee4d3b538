class A { void f() { try { a(); } catch (A | C e) { } } }
