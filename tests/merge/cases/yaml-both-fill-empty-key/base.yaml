env:
