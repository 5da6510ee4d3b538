class Deck:
    def __init__(self):
        self.seats = []

    def open(self):
        pass
