use a::{self, b, Z};
