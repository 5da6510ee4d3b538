struct A;
impl A {
    fn real() {}
}
