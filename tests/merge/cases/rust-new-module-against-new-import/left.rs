mod a;
mod b;
use a::X;
