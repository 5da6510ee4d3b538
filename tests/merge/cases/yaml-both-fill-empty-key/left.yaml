env:
  NIGHT: 1
