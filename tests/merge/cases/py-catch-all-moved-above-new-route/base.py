urls = [
    path("a", a),
    path("b", b),
    path("<x>", x),
]
