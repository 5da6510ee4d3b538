base: &b {x: 1}
<<<<<<< left
one: &d
  k: 1
=======
two: &d
  k: 2
>>>>>>> right
