urls = [
    path("<x>", x),
    path("a", a),
    path("b", b),
]
