class A implements C {
    void f() throws Y {}
}
