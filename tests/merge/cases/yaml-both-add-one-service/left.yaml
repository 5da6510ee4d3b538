services:
  a: 1
  db:
    image: pg
