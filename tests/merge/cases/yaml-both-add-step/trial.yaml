steps:
  - run: make
    name: Build
    shell: bash
  - run: make lint
  - run: make test
