def load(path):
  if path:
    read(path)
    log(path)
  return path
