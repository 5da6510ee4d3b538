class A {
    [Auth]
    public void F() {}
}
