try:
    f()
except OSError:
    a()
except Exception:
    pass
