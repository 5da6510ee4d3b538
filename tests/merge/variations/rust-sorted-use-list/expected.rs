use a::{self, b, c, Y, Z};
