use std::fmt::{Debug, Display, Write};

#[derive(Debug, Clone, Hash)]
enum Mode {
    Car,
    /// Two wheels.
    Bike,
    Van,
}
