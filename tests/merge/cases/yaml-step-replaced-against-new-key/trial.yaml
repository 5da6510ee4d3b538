steps:
  - name: a
    uses: y
    shell: bash
