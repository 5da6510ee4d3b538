struct P(u8, u32);
