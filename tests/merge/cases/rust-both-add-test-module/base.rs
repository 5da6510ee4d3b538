pub fn fare() -> u8 {
    5
}
