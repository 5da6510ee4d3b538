steps:
<<<<<<< left
  - uses: actions/checkout@4f2a9c1 # v3.1
=======
  - uses: actions/checkout@b83d07e
>>>>>>> right
