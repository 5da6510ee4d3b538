ERRORS = {
    KeyError: 404,
    Exception: 500,
    PermissionError: 403,
}


def status(e):
    return next(code for kind, code in ERRORS.items() if isinstance(e, kind))
