struct A;
#[cfg(test)]
impl A {
    fn t() {}
}
