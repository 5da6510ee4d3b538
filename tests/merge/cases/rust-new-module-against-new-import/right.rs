mod a;
use a::W;
use a::X;
