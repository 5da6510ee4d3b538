"""Whether an agent's ready mark is for the changes that it has now."""

import attrs

from interlock_land.approval.changes import OwnChanges
from interlock_merge.trees import changes_between
from interlock_work.tables import READY, Ready


def new_mark(own: OwnChanges, tree: str, since: float) -> Ready:
    return Ready(own.name, own.content, since, own.target, own.bases.own_base, tree)


def is_for(mark: Ready, own: OwnChanges) -> bool:
    """It stays for the rest if a part lands, such as an earlier pull request. Reverted work never joins."""
    if mark.content == own.content:
        return True
    repo, base = own.repo, own.bases.own_base
    if mark.target != own.target or mark.base == base or own.bases.reverted_by or not own.files:
        return False
    if not (all(map(repo.has_object, (mark.base, mark.tree))) and repo.is_ancestor(mark.base, base)):
        return False
    rest = {path: change.new for path, change in changes_between(repo, base, mark.tree).items()}
    return rest == {each.path: each.new for each in own.files}


def current_mark(own: OwnChanges) -> Ready | None:
    """The agent's mark, if it is for these changes. Its `content` is brought up to date."""
    with own.plane.read() as tx:
        mark = READY.get(tx, own.name)
    if not (mark and is_for(mark, own)):
        return None
    if mark.content != own.content:
        return replace_mark(own, mark, attrs.evolve(mark, content=own.content))
    return mark


def replace_mark(own: OwnChanges, old: Ready, new: Ready) -> Ready:
    with own.plane.write() as tx:
        if READY.get(tx, own.name) == old:
            READY.put(tx, new)
    return new
