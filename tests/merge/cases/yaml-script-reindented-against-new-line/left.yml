a:
    run: |
        x
          y
