def ping(host, timeout=1):
    pass
