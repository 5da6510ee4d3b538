use a::{self, b, c, Z};
