steps:
  - run: a
  - uses: x@b83d07e
    with:
      a: 1
