def ping(host, port):
    send(host, port)
