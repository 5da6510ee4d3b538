@overload
def edit(text: str) -> str: ...


def edit(text: str | bytes, name=None):
    return run(text, name)
