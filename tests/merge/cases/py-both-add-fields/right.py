@dataclass
class Trip:
    """A crossing."""

    seats: int
    child: bool = False
    notes: str = ""
