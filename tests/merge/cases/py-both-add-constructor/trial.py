class Deck:
    def __init__(self, lit=False):
        self.seats = []
        self.lit = lit

    def open(self):
        pass
