a:
  run: |
    x
      y
