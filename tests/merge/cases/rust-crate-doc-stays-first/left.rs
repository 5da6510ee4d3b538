//! Crate doc.

use a::A;
