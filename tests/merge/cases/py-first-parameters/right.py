def ping(port):
    send(port)
