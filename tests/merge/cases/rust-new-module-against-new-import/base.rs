mod a;
use a::X;
