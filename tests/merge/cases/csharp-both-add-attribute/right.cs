class A {
    [Cache]
    public void F() {}
}
