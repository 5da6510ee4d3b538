steps:
  - run: make
