use a::A;
