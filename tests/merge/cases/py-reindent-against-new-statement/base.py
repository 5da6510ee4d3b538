def load(path):
  if path:
    read(path)
  return path
