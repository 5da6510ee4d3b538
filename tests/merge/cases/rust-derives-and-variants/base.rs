use std::fmt::{Debug};

#[derive(Debug)]
enum Mode {
    Car,
}
