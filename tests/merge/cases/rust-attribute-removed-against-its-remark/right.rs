#[test] // slow
fn a() {}
