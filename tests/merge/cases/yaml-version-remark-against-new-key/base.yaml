steps:
  - uses: actions/checkout@4f2a9c1
