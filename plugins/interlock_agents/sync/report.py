"""What `sync` reports."""

from collections.abc import Sequence

import attrs

from interlock.wording import counted


@attrs.frozen
class Spot:
    path: str
    line: int
    reason: str
    text: str = ""  # a conflict's two sides between markers, or a trial's merged lines


@attrs.frozen
class Synced:
    agent: str
    synced: bool  # False if it was refused, with nothing changed
    took: tuple[str, ...] = ()  # the target, or producers
    dropped: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # those that changed on disk
    depends_on: tuple[str, ...] = ()
    ring: tuple[str, ...] = ()  # the agents that hold each other's work, and so land together
    conflicts: tuple[Spot, ...] = ()
    check: tuple[Spot, ...] = ()  # merged, but in need of a look
    backup: str = ""  # the ref that holds the worktree as it was
    next_step: str = ""
    upstream: str = ""  # says so if the target is behind its upstream


def _spots(heading: str, spots: Sequence[Spot], *, list_all: bool = False) -> list[str]:
    """The first ten in full. The rest are counted or, with `list_all`, given by their place."""
    lines = [heading] if spots else []
    places = [f"{spot.path}:{spot.line}" if spot.line else spot.path for spot in spots]
    for spot, place in zip(spots[:10], places, strict=False):
        lines.append(f"  {spot.reason}" if spot.path in spot.reason else f"  {place}: {spot.reason}")
        lines += [f"    {line}" for line in spot.text.splitlines()]
    if list_all:
        return lines + [f"  {place}" for place in places[10:]]
    return lines + [f"  and {len(spots) - 10} more"] * (len(spots) > 10)


def view(done: Synced) -> str:
    if not done.synced:
        return "\n".join(
            [*_spots("Nothing was changed, because of conflicts:", done.conflicts), done.next_step]
        )
    did = [
        f"{verb} {', '.join(names)}"
        for verb, names in (("took in", done.took), ("backed out", done.dropped))
        if names
    ]
    count = len(done.files)
    lines = [f"{done.agent} {' and '.join(did)}: {counted(count, 'file') if count else 'no files'} changed."]
    lines += [f"  {path}" for path in done.files[:20]] + [f"  and {count - 20} more"] * (count > 20)
    lines += _spots("Conflicts:", [attrs.evolve(spot, text="") for spot in done.conflicts])
    return "\n".join(
        [
            *lines,
            *_spots("Look at:", done.check, list_all=True),
            *filter(None, [done.next_step, done.upstream]),
        ]
    )
