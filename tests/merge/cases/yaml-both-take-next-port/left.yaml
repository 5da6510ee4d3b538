ports:
  web: 8000
  api: 8001
