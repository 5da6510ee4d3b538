urls = [
    path("<x>", x),
    path("a", a),
    path("n", n),
    path("b", b),
]
