<<<<<<< left
=======
#[test] // slow
>>>>>>> right
fn a() {}

#[test]
fn b() {}
