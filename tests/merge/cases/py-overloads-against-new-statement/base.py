def edit(text, name=None):
    return run(text, name)
