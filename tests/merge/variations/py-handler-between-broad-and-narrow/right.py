try:
    f()
except FileNotFoundError:
    b()
except Exception:
    pass
