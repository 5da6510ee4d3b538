class A {
    void f() {
        try {
            g();
        } catch (A a) {
        }
    }
}
