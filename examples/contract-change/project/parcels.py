class Courier:
    def quote(self, grams: int) -> int:
        """The price in cents."""
        return 400
