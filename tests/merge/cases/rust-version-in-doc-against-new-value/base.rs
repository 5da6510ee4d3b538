const WAIT: u32 = 30;
