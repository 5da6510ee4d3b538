fn a() {
    f();
<<<<<<< left
    g(vec![0; n]);
=======
>>>>>>> right
}
