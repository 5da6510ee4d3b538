k: 1
<<<<<<< left
=======
base: &b
  x: 1
job: *b
>>>>>>> right
