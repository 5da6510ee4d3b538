class A {
    void f() {}
}
