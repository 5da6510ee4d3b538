steps:
  - uses: actions/checkout@aaa111 # v3.1.0
    with:
      a: 1
