steps:
  - uses: actions/checkout@b83d07e
