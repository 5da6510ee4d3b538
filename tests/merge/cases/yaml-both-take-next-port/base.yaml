ports:
  web: 8000
