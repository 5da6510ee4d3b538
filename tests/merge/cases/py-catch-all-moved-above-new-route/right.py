urls = [
    path("a", a),
    path("n", n),
    path("b", b),
    path("<x>", x),
]
