class A {
    void b() {}
}
