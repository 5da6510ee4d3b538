steps:
  - run: make
    shell: bash
  - run: make test
