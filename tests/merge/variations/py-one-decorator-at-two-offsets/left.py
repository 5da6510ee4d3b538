@login
@a
@b
def f(): ...
