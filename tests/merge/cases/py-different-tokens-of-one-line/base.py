connect(host="a", port=1)
