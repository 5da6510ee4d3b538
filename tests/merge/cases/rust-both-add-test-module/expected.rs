pub fn fare() -> u8 {
    5
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_positive() {
        assert!(fare() > 0);
    }

    #[test]
    fn is_small() {
        assert!(fare() < 9);
    }
}
