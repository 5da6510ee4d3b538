struct P(u8, u16, u32);
