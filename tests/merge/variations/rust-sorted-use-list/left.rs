use a::{self, b, Y, Z};
