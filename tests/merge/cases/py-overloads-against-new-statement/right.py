def edit(text, name=None):
    check(text)
    return run(text, name)
