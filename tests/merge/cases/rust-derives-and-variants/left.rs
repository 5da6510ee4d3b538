use std::fmt::{Debug, Display};

#[derive(Debug, Clone)]
enum Mode {
    Car,
    /// Two wheels.
    Bike,
}
