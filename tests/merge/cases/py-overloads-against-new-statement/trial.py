@overload
def edit(text: str) -> str: ...


def edit(text: str | bytes, name=None):
    check(text)
    return run(text, name)
