class A {
    void a() {}
    @Deprecated
    void b() {}
}
