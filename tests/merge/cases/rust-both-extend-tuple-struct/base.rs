struct P(u8);
