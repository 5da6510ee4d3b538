class Deck:
    def open(self):
        pass
