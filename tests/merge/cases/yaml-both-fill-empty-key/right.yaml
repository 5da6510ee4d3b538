env:
  CHILD: 1
