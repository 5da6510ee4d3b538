steps:
  - run: make
    name: Build
  - run: make lint
