@dataclass
class Trip:
    """A crossing."""

    seats: int
    notes: str = ""
    night: bool = False
