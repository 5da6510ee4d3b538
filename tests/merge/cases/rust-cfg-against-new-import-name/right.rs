use a::{A, B};
