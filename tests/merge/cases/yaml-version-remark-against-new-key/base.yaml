steps:
  - uses: actions/checkout@aaa111
