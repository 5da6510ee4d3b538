//! Crate doc.

use b::B;
use a::A;
