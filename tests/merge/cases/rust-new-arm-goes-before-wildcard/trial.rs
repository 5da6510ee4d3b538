fn f(x: E) -> u8 {
    match x {
        E::A => 1,
        E::C => 3,
        _ => 2,
    }
}
