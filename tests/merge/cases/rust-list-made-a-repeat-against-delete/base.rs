fn a() {
    f();
    g(vec![0, n]);
}
