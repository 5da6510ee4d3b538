steps:
  - uses: actions/checkout@bbb222
