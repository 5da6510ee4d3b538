use std::fmt::{Debug, Write};
