steps:
<<<<<<< left
  - uses: actions/checkout@aaa111 # v3.1
=======
  - uses: actions/checkout@bbb222
>>>>>>> right
