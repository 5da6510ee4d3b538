connect(host="a", port=2)
