use std::fmt::{Debug, Write};

#[derive(Debug, Hash)]
enum Mode {
    Car,
    Van,
}
