connect(host="b", port=2)
