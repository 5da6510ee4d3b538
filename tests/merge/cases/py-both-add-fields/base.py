@dataclass
class Trip:
    """A crossing."""

    seats: int
