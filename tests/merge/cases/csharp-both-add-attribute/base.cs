class A {
    public void F() {}
}
