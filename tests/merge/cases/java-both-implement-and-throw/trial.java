class A implements B, C {
    void f() throws X, Y {}
}
