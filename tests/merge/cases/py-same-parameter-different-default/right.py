def ping(host, timeout=5):
    pass
