jobs:
  test:
    run: make test
    timeout: 5
  # Style only.
  lint:
    run: make lint
