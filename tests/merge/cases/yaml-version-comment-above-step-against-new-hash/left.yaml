steps:
  - run: a
  # v3.1
  - uses: x@4f2a9c1
    with:
      a: 1
