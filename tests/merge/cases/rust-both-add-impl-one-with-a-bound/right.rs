struct A<T>(T);
impl<T> A<T> where T: Y {
    fn b() {}
}
