mod a;
use a::W;
mod b;
use a::X;
