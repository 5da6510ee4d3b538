"""`--ui`, for commands that run for a long time."""

from collections.abc import Iterator
from contextlib import contextmanager

from interlock import Param, Plane

UI = Param("Also serve the page for review, and print its address.", trust="operator")


@contextmanager
def showing_page(plane: Plane, wanted: bool) -> Iterator[str | None]:
    """Serve the page meanwhile, and give its address. Whoever knows that can approve work."""
    if not wanted:
        yield None
        return
    with plane.host.require(plane.host.hook.interlock_page(plane=plane), "the page") as address:
        plane.progress(f"The page is at {address}")
        yield address
