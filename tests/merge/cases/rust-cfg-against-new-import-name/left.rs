#[cfg(test)]
use a::{A};
