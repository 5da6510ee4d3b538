ports:
  web: 8000
  db: 8001
