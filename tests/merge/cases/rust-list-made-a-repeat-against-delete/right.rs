fn a() {
    f();
}
