steps:
  - name: a
    run: x
