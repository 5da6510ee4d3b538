steps:
  - uses: actions/checkout@4f2a9c1
    with:
      a: 1
