services:
  a: 1
  db:
    build: ./mysql
