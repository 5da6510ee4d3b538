@a
@b
@login
def f(): ...
