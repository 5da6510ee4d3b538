from a import x, y
