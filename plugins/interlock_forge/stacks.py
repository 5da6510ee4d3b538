"""Which requests go on top of which.

A forge merges by line. Requests that share a file therefore form one stack, in which each is already merged
with those below it, and the forge has nothing left to merge.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import attrs

from interlock import Plane
from interlock.lifecycle.dependencies import outgoing
from interlock_forge.parts import Part
from interlock_git.merging import merge_trees
from interlock_git.repo import Repo
from interlock_git.trees import diff, entry_at, folders_of
from interlock_work.agents import reachable
from interlock_work.tables import Bases


@attrs.frozen
class Reach:
    """What a part's work touches and builds on."""

    bases: Bases
    paths: frozenset[str]
    needs: frozenset[str]  # workers
    fills: frozenset[str]  # the folders that it adds a file to
    vacates: frozenset[str]  # the folders that it removes. Git may move a new file after the old ones.

    @classmethod
    def of(cls, plane: Plane, repo: Repo, part: Part, bases: Bases) -> "Reach":
        base, tree = bases.merge_base, part.taken.tree
        changes = diff(repo, base, tree)
        if any(each.old and not entry_at(repo, bases.tip, each.path) for each in changes):
            changes += diff(repo, bases.tip, merge_trees(repo, bases.tip, tree, base=base).tree)  # renamed
        with plane.read() as tx:
            declared = [edge.depends_on_intent_id for edge in outgoing(tx, part.name)]
        emptied = {folder for each in changes if not each.new for folder in folders_of(each.path)}
        kept = repo.objects([f"{tree}:{folder}" for folder in sorted(emptied)], contents=False)
        return cls(
            bases,
            frozenset(each.path for each in changes),
            frozenset([*bases.holds, *declared]),
            frozenset(folder for each in changes if not each.old for folder in folders_of(each.path)),
            frozenset(folder for folder, found in zip(sorted(emptied), kept, strict=True) if not found),
        )

    def overlaps(self, other: "Reach") -> bool:
        pairs = ((self.paths, other.paths), (self.fills, other.vacates), (self.vacates, other.fills))
        return not all(ours.isdisjoint(theirs) for ours, theirs in pairs)


def in_order(keys: Iterable[str], after: Callable[[str], Collection[str]]) -> list[str]:
    """As given, but that each is preceded by those that it comes `after`."""
    given, met, ordered = list(keys), set[str](), list[str]()

    def place(key: str) -> None:
        if key not in met:
            met.add(key)
            for earlier in filter(after(key).__contains__, given):
                place(earlier)
            ordered.append(key)

    for key in given:
        place(key)
    return ordered


def arrange(requests: Mapping[str, Sequence[str]], reach: Mapping[str, Reach]) -> list[list[str]]:
    """Stacks of branches, lowest first. `requests` has the workers by branch, in the preferred order."""
    branch_of = {name: branch for branch, names in requests.items() for name in names}
    needs = {
        branch: {branch_of[each] for name in names for each in reach[name].needs if each in branch_of}
        for branch, names in requests.items()
    }
    linked: dict[str, set[str]] = {branch: set() for branch in requests}
    for name, branch in branch_of.items():
        for other in needs[branch] | {b for n, b in branch_of.items() if reach[name].overlaps(reach[n])}:
            linked[branch].add(other)
            linked[other].add(branch)
    order, stacks = in_order(requests, needs.__getitem__), list[list[str]]()
    for branch in order:
        if not any(branch in stack for stack in stacks):
            stacks.append(list(filter(reachable(linked, branch).__contains__, order)))
    return stacks
