app = A()
