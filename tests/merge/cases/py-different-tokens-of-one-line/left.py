connect(host="b", port=1)
