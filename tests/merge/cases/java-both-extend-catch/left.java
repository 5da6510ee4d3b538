class A { void f() { try { a(); } catch (A | B e) { } } }
