use a::{A};
