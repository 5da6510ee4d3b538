struct P(u8, u16);
