jobs:
  test:
    run: make test
    timeout: 5
    shell: bash
  # Style only.
  lint:
    run: make lint
  # On tags.
  ship:
    run: |
      make dist
      make upload
