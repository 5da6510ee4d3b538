def ping():
    send()
