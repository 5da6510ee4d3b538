env:
  NIGHT: 1
  CHILD: 1
