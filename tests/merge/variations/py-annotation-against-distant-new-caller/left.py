class A:
    def size(self) -> int:
        return 1

    def other(self):
        return 2
