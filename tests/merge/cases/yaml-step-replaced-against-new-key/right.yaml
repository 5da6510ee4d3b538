steps:
  - name: a
    run: x
    shell: bash
