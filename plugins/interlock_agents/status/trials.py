"""The merges that a status tries. Each is remembered by what goes into it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import attrs

from interlock import InterlockError
from interlock.codec import digest
from interlock_agents.impact.cross_file import reason_at
from interlock_agents.merging.one_file import Fold, Side, add, fold_of, obstacles
from interlock_agents.merging.whole_tree import files_commit, landing_after
from interlock_agents.state.work import Unreadable, Work
from interlock_agents.status.memo import Memo
from interlock_agents.status.sighting import Seen
from interlock_git.trees import commit_tree
from interlock_merge.results import Tier

# New merges of whole trees in one run, with the target alone and again with other agents. Beyond that,
# what the hooks found stands until a later run gets there.
MOST_REHEARSALS = 10


class _NotNow(Exception):
    pass


@attrs.frozen
class Outcome:
    """Of adding one agent's version of a file to others."""

    tier: Tier = Tier.CERTAIN
    obstacle: str = ""
    whole_tree: bool = False  # its conflict may be none in a merge of whole trees, as with a rename
    otherwise: Tier = Tier.CERTAIN  # the tier if that is so


def _outcome(work: Work, fold: Fold) -> Outcome:
    reason = next((place.reason for place in obstacles(work.plane, fold.places)), "")
    rest = Tier.worst(place.tier for place in fold.places if place.tier is not Tier.CONFLICT)
    return Outcome(fold.tier, reason, fold.whole_tree, rest)


@attrs.define
class Pile:
    """The versions of one file that land, in order. They are merged only when the memo lacks an answer."""

    memo: Memo
    path: str
    owners: list[Seen] = attrs.Factory(list)
    _folds: dict[str, Fold] = attrs.Factory(dict)  # by key: the pile as it is, and with the last one tried
    _keys: list[str] = attrs.Factory(lambda: [""])  # of the pile at each height

    def trial(self, each: Seen) -> Outcome:
        """Raises Unreadable."""
        work, side = each.work, each.side(self.path)
        assert work
        if not self.owners and (
            not each.report.behind or work.entry(work.standing.tip, self.path) == side.base
        ):
            return Outcome()
        return self.merge(work, side, checked=all(one.checked(self.path) for one in (each, *self.owners)))

    def merge(self, work: Work, side: Side, *, checked: bool) -> Outcome:
        """If these versions have been `checked` together already, only their text is merged."""
        path, tip = self.path, work.standing.tip
        for owner in self.owners[len(self._keys) - 1 :]:
            self._keys.append(digest([self._keys[-1], owner.side(path)]))
        below, above = self._keys[-1], digest([self._keys[-1], side])

        def merge() -> Outcome:
            before = self._folds.get(below) or fold_of(
                work, path, [owner.side(path) for owner in self.owners]
            )
            outcome = _outcome(work, after := add(work, path, before, side, admitted=checked))
            self._folds = {below: before} | ({} if outcome.obstacle else {above: after})
            return outcome

        history = bool(side.parents or any(owner.side(path).parents for owner in self.owners)) and tip
        question = ("file", path, work.agent.target, work.entry(tip, path), history, above, checked)
        return self.memo.recall(Outcome, question, merge)


def between(memo: Memo, one: Seen, other: Seen, path: str, *, checked: bool) -> Outcome:
    """Two agents' versions of a file, leaving aside what the target has done since. Raises Unreadable."""
    assert one.work
    alone = attrs.evolve(one.work.standing, tip=one.work.standing.ground)
    work = attrs.evolve(one.work, watch=attrs.evolve(one.work.watch, standing=alone))
    return Pile(memo, path, [one]).merge(work, other.side(path), checked=checked)


def _commit(each: Seen) -> str:
    assert each.work
    repo = each.work.repo.main
    if each.tree is None:
        return files_commit(each.work, {path: file.new for path, file in each.files.items()})
    return commit_tree(
        repo, each.tree, repo.independent(each.work.standing.parents), "Work so far", fixed=True
    )


@attrs.define
class Rehearsals:
    memo: Memo
    _made: Counter[bool] = attrs.Factory(Counter)

    def obstacle(self, each: Seen, before: Sequence[Seen]) -> str | None:
        """Why this work would not land after the others'. Empty if it would; None if that was not tried."""
        work, before = each.work, [other for other in before if other.work]

        def rehearse() -> str:
            assert work
            self._made[bool(before)] += 1
            if self._made[bool(before)] > MOST_REHEARSALS:
                raise _NotNow
            places = landing_after(work, [(other.name, _commit(other)) for other in before], _commit(each))
            return next((reason_at(path, place.reason) for path, place in places), "")

        if work:
            works = [(o.name, o.work.standing, o.tree or o.files) for o in (*before, each) if o.work]
            with suppress(_NotNow, InterlockError, Unreadable):  # the history may be on another host
                return self.memo.recall(str, ("tree", work.agent.target, works), rehearse)
        return None
