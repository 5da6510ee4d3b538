class A:
    @property
    def f(self, x=1):
        return 1
