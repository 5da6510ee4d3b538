def ping(host):
    send(host)
