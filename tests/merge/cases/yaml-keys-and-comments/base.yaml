jobs:
  test:
    run: make test
