class A:
    def size(self):
        return 1

    def other(self):
        return 2

    def twice(self):
        return self.size() * 2
