steps:
  - name: a
    uses: y
