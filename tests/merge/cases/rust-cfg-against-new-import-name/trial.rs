#[cfg(test)]
use a::{A, B};
