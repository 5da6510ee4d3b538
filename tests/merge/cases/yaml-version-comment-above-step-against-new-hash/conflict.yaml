steps:
  - run: a
<<<<<<< left
  # v3.1
  - uses: x@4f2a9c1
=======
  - uses: x@b83d07e
>>>>>>> right
    with:
      a: 1
