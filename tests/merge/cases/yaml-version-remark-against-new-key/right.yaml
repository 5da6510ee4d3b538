steps:
  - uses: actions/checkout@aaa111
    with:
      a: 1
