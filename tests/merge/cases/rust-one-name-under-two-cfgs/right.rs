fn a() {}
#[cfg(windows)]
fn p() {}
