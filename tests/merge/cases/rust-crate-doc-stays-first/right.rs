use b::B;
use a::A;
