a:
  run: |
    x
      y
    z
