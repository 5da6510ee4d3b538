/// Since 1.2.
const WAIT: u32 = 30;
