struct A;
#[cfg(test)]
impl A {
    fn t() {}
}
impl A {
    fn real() {}
}
