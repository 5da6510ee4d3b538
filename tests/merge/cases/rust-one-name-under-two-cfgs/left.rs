fn a() {}
#[cfg(unix)]
fn p() {}
