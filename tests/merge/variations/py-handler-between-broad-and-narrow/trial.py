try:
    f()
except FileNotFoundError:
    b()
except OSError:
    a()
except Exception:
    pass
