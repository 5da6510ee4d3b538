struct A<T>(T);
impl<T> A<T> {
    fn a() {}
}
