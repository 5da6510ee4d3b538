ports:
  web: 8000
  api: 8001
  db: 8001
