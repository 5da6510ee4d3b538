class A {
    [Auth]
    [Cache]
    public void F() {}
}
