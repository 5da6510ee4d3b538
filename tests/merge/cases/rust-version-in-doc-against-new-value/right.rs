const WAIT: u64 = 60;
