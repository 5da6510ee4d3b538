def load(path):
    text = read(path, encoding="utf-8")
    if text.startswith("#"):
        text = """
  raw
""" + text
    rows = parse(text)
    return rows
