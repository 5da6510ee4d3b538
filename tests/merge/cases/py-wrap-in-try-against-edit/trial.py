def load(path):
    try:
        text = read(path, encoding="utf-8")
        if text.startswith("#"):
            text = """
  raw
""" + text
        rows = parse(text)
    except OSError:
        rows = []
    return rows
