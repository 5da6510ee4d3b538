struct A;
#[repr(C)]
struct B;
