def ping(host):
    pass
