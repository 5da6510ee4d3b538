class A implements B {
    void f() throws X {}
}
