use std::fmt::{Debug, Display, Write};
