jobs:
  test:
    run: make test
    shell: bash
  # On tags.
  ship:
    run: |
      make dist
      make upload
