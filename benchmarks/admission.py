"""Library admission beside more and more active intents, on a durable store."""

import argparse
import random

from interlock import Access, ChangeIntent, Kind, Operation, Plane, Resource
from support import git, median_ms, repository, table, timed

SIZES = (100, 1_000, 10_000)
ROUNDS = 200


def intent(name: str, number: int, base: str) -> ChangeIntent:
    """A file, a glob, a name and a contract of its own, and a read that every intent shares."""
    resources = [
        Resource(Kind.FILE, f"src/pkg{number // 50}/mod{number}.py"),
        Resource(Kind.FILE, f"tests/test_{number}_*.py"),
        Resource(Kind.CONFIG, f"feature{number}"),
        Resource(Kind.CONTRACT, "run", "run(value)", subject_concept_id=f"Step{number}"),
    ]
    shared = Operation(Access.READ, Resource(Kind.FILE, "pyproject.toml"))
    operations = (*(Operation(Access.WRITE, each) for each in resources), shared)
    return ChangeIntent(
        intent_id=name, owner=name, base_revision=base, operations=operations, lease_seconds=9000
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    chance = random.Random(0)
    with repository({}) as folder:
        base = git(folder, "rev-parse", "HEAD")
        planes = {size: Plane.open(folder.parent / f"{size}.db", repo=folder) for size in SIZES}
        for size, plane in planes.items():
            assert all(plane.admit(intent(f"held{n}", n, base)).allowed for n in range(size))
        seconds: dict[tuple[int, bool], list[float]] = {}
        for n in range(ROUNDS):  # the sizes take turns, so that they share any noise
            for size, plane in planes.items():
                for free, number in ((True, size + n), (False, chance.randrange(size))):
                    asked = intent(f"new{n}{free}", number, base)
                    seconds.setdefault((size, free), []).append(timed(lambda p=plane, i=asked: p.admit(i)))
                    assert (plane.intent(asked.intent_id).state == "admitted") is free
                    plane.release_intent(asked.intent_id)
    ms = {key: median_ms(values) for key, values in seconds.items()}
    rows = [
        [f"{s:,}", ms[s, True], ms[s, False], max(ms[s, f] / ms[100, f] for f in (True, False))]
        for s in SIZES
    ]
    table(["active intents", "admitted, ms", "refused, ms", "worst ratio to 100"], rows)


if __name__ == "__main__":
    main()
