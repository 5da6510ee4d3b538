class A {
    @Deprecated
    void b() {}
}
