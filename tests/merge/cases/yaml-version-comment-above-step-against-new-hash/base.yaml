steps:
  - run: a
  - uses: x@4f2a9c1
    with:
      a: 1
