use std::fmt::{Debug, Display};
