"""What to test or land next, from a view and from what earlier runs found. Nothing here does any I/O."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum

import attrs

from interlock_land.job import Result, Shortcuts
from interlock_land.report import Landing
from interlock_land.runners import Failure
from interlock_land.watch.view import Item, View
from interlock_work.agents import reachable

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 2, 300  # for a refusal whose end no event announces
QUIET_RUNS = 4  # unready work that failed is tried again once this many runs' time has passed without one
_MOST_REMEMBERED = 100


class Purpose(Enum):
    LAND = "land"
    READY = "ready"  # test what would land next
    AHEAD = "ahead"  # test all finished work, ready or not
    RETRY = "retry"  # test one agent's work again after it was left out


@attrs.frozen
class Plan:
    """Some work, on a target's tip, under some settings."""

    purpose: Purpose
    target: str
    tip: str
    settings: str
    items: tuple[Item, ...]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.items]

    @property
    def contents(self) -> dict[str, str]:
        return {each.name: each.content for each in self.items}

    def outdated(self, view: View) -> str | None:
        if edited := self.edited(view):
            return f"the work of {edited[0]} has changed"
        if view.tips.get(self.target) != self.tip:
            return f"{self.target} has moved"
        return "the settings have changed" if view.settings != self.settings else None

    def edited(self, view: View) -> list[str]:
        now = {name: each.content for name, each in view.items.items()}
        return [name for name, content in self.contents.items() if now.get(name) != content]

    def after(self, landed: "Plan", tip: str) -> "Plan":
        """If ann has landed, then a test of ann and bob on the old tip is a test of bob on the new one."""
        if (landed.target, landed.tip) != (self.target, self.tip):
            return self
        if not landed.contents.items() <= self.contents.items():
            return self
        return attrs.evolve(self, tip=tip, items=tuple(i for i in self.items if i.name not in landed.names))


@attrs.frozen
class Exclusion:
    """Why one state of an agent's files is left out of runs."""

    tree: str
    circumstances: tuple[object, ...]  # it is worth another try when these differ
    alone: bool  # it would cost the others a run, so it joins them only after it has passed alone
    tested: bool
    wait: float | None = None  # seconds after which it is tried again regardless
    at: float = 0
    partners: Collection[str] = ()
    failures: tuple[Failure, ...] = ()


def _circumstances(
    item: Item, view: View, tip: str | None, partners: Collection[str], *, tested: bool
) -> tuple[object, ...]:
    """A conflict may be with anybody's work, but a failure only with its partners'."""
    others = (i for i in view.items.values() if i.has_changes and (not tested or i.name in partners))
    return tip, view.settings, item.allowed, sorted((i.name, i.content) for i in others)


@attrs.define
class Queue:
    _passes: list[Plan] = attrs.Factory(list)
    _tried: list[Plan] = attrs.Factory(list)  # as they were asked for, whatever came of them
    _exclusions: dict[str, Exclusion] = attrs.Factory(dict)
    _marks: dict[str, float | None] = attrs.Factory(dict)  # each agent's, when its last run began
    _landed: set[str] = attrs.Factory(set)  # contents
    _edited_in_run: set[str] = attrs.Factory(set)  # their edits cancelled a run, so they skip the next one
    _deferred: set[str] = attrs.Factory(set)  # by their last run

    def to_land(self, view: View) -> Plan | None:
        """The largest pass that is all ready."""
        passes = [plan for plan in self._passes if plan.items and not plan.outdated(view)]
        ready = {each.name for each in view.items.values() if each.ready and not each.questions}
        best = max((p for p in passes if {*p.names} <= ready), key=lambda p: len(p.items), default=None)
        return best and attrs.evolve(best, purpose=Purpose.LAND)

    def next_to_land(self, view: View, running: Sequence[Plan]) -> Iterator[Plan]:
        """For each target, the ready work, unless a run has all of it. What is being tested goes first."""
        for target in view.tips:
            ready = [each for each in self._finished(view, target) if each.ready and not each.questions]
            ready = self._together(ready, view)
            ready = self._together([i for i in ready if i.name not in self._edited_in_run], view) or ready
            names = {each.name for each in ready}
            runs = [plan.names for plan in running if plan.target == target and self.can_land(plan, view)]
            if not names or any(names <= {*run} for run in runs):
                continue
            ahead = max(runs, key=len, default=[])
            ready.sort(key=lambda each: ahead.index(each.name) if each.name in ahead else len(ahead))
            if not self._is_known(plan := _plan(Purpose.READY, view, ready)):
                yield plan

    def when_idle(self, view: View, now: float, *, is_quiet: bool) -> Iterator[Plan]:
        """Ready work that was left out, then all finished work together, then other work that failed."""
        yield from self._retries(view, now, ready=True)
        for target in view.tips:
            items = self._together(self._finished(view, target), view, all_partners=True)
            if items and not self._is_known(plan := _plan(Purpose.AHEAD, view, items)):
                yield plan
        yield from self._retries(view, now, ready=False) if is_quiet else ()

    def can_land(self, plan: Plan, view: View) -> bool:
        """Whether its pass would be landed. A run withdraws a culprit's mark just before it ends."""

        def counts(then: Item) -> bool:
            now = view.items.get(then.name)
            return bool(now and (now.ready or (then.ready and now.failure)))

        is_doubtful = plan.purpose is Purpose.RETRY and any(each.failure for each in plan.items)
        return not is_doubtful and all(map(counts, plan.items))

    def shortcuts(self, plan: Plan) -> Shortcuts:
        """Work is not deferred twice in a row, or a stream of culprits would keep it from landing."""
        if plan.purpose is not Purpose.RETRY:
            return Shortcuts(plan.purpose is not Purpose.LAND and self._deferred.isdisjoint(plan.names))
        exclusion = self._exclusion(item := plan.items[-1])
        return Shortcuts(failed_before=exclusion.failures if exclusion and not item.ready else ())

    def _finished(self, view: View, target: str) -> list[Item]:
        lent = {name for each in view.items.values() for name in each.producers}
        items = (each for each in view.items.values() if each.target == target and each.finished)
        return [each for each in items if each.has_changes or each.name in lent]

    def _together(self, items: Sequence[Item], view: View, *, all_partners: bool = False) -> list[Item]:
        """Without what is known to fail among these, and without whoever lacks a producer."""
        kept = [each for each in items if not self._is_excluded(each, view)]
        present = view.items.keys() if all_partners else {each.name for each in kept if not each.failure}
        kept = [each for each in kept if not self._fails_among(each, present, view)]
        needs = {each.name: each.producers for each in kept}
        return [each for each in kept if reachable(needs, each.name) <= needs.keys()]

    def _unlanded_partners(self, item: Item, view: View) -> dict[str, str]:
        partners = item.failure.partners if item.failure else {}
        at_work = {name for name in partners if name in view.items and view.items[name].has_changes}
        return {name: partners[name] for name in at_work if partners[name] not in self._landed}

    def _fails_among(self, item: Item, present: Iterable[str], view: View) -> bool:
        """Work that fails only with bob's may land before his, and joins again when his changes."""
        contents = {name: view.items[name].content for name in present}
        return bool(item.failure) and self._unlanded_partners(item, view).items() <= contents.items()

    def _exclusion(self, item: Item) -> Exclusion | None:
        found = self._exclusions.get(item.name)
        return found if found and found.tree == item.tree else None

    def _is_worth_retrying(self, item: Item, exclusion: Exclusion, view: View) -> bool:
        now = _circumstances(
            item, view, view.tips.get(item.target), exclusion.partners, tested=exclusion.tested
        )
        return now != exclusion.circumstances or item.marked_at not in (None, self._marks.get(item.name))

    def _is_excluded(self, item: Item, view: View) -> bool:
        """A failure that the store has is left to `_fails_among`."""
        exclusion = self._exclusion(item)
        if item.failure and exclusion and exclusion.tested:
            return False
        return bool(exclusion and (exclusion.alone or not self._is_worth_retrying(item, exclusion, view)))

    def _retries(self, view: View, now: float, *, ready: bool) -> Iterator[Plan]:
        finished = {each.name: each for target in view.tips for each in self._finished(view, target)}
        needs = {name: each.producers for name, each in finished.items()}
        for item in (each for each in finished.values() if each.ready == ready and not each.questions):
            if exclusion := self._exclusion(item):
                is_due = ready and exclusion.wait is not None and now >= exclusion.at + exclusion.wait
                if not (is_due or self._is_worth_retrying(item, exclusion, view)):
                    continue
            elif not item.failure:
                continue
            names = [*self._unlanded_partners(item, view), item.name]
            needed = {each for name in names for each in reachable(needs, name)}
            if needed <= finished.keys():
                ahead = [each for each in finished.values() if each.name in needed - {item.name}]
                plan = _plan(Purpose.RETRY, view, [*ahead, item])
                yield from [plan] if exclusion or not self._is_known(plan) else []

    def _is_known(self, plan: Plan) -> bool:
        """A pass holds for the same changes. After any other result, a sync or a new mark asks anew."""

        def as_passed(each: Plan) -> object:
            return each.target, each.tip, each.settings, [*each.contents.items()]

        def as_tried(each: Plan) -> object:
            return as_passed(each), [(i.tree, i.allowed, i.marked_at) for i in each.items]

        return as_passed(plan) in map(as_passed, self._passes) or as_tried(plan) in map(as_tried, self._tried)

    def note_edits(self, names: Iterable[str]) -> None:
        self._edited_in_run.update(names)

    def note_error(self, plan: Plan, view: View, now: float) -> None:
        """The cause may be one agent's work, so each is tried alone."""
        self._drop_passes(plan.names)
        for item in plan.items:
            self._exclude(item, plan, view, now, alone=True)

    def note_run(self, plan: Plan, landings: Sequence[Landing], view: View, now: float) -> None:
        self._edited_in_run.clear()
        items = {each.name: each for each in plan.items}
        results: Mapping[str, Landing] = {each.name: each for each in landings if each.name in items}
        passed = [items[name] for name, each in results.items() if each.result is Result.WOULD_LAND]
        passed = [attrs.evolve(each, content=results[each.name].content) for each in passed]
        deferred = {name for name, each in results.items() if each.result is Result.DEFERRED}
        self._deferred = self._deferred - items.keys() | deferred
        if plan.purpose is Purpose.LAND:
            self._drop_passes([name for name in items if not (name in results and results[name].landed)])
        elif not deferred:
            self._tried = [*self._tried[-_MOST_REMEMBERED:], plan]
            self._passes = [*self._passes[-_MOST_REMEMBERED:], attrs.evolve(plan, items=tuple(passed))]
        unverified = [each for each in landings if each.result is Result.NOT_VERIFIED]
        for name, item in items.items():
            result = results[name].result if name in results else Result.REFUSED
            if result is Result.NEEDS_APPROVAL and results[name].tests == "failed":
                result = Result.FAILED
            if result in (Result.LANDED, Result.NEEDS_APPROVAL, Result.DEFERRED):
                self._exclusions.pop(name, None)
            elif result is Result.WOULD_LAND:
                if (old := self._exclusion(item)) and old.alone and not old.tested and item.ready:
                    # `land` refused it before, and its waits are to go on growing if that happens again.
                    self._exclude(item, plan, view, now, alone=True)
                else:
                    self._exclusions.pop(name, None)
            elif result in (Result.FAILED, Result.NOT_VERIFIED):
                alone = result is Result.NOT_VERIFIED and len(unverified) == 1
                self._exclude(item, plan, view, now, alone=alone, failed=results[name])
            else:
                alone = plan.purpose is Purpose.LAND and result is Result.REFUSED
                self._exclude(item, plan, view, now, alone=alone)

    def note_landing(self, landed: Plan, tip: str) -> None:
        self._landed.update(landed.contents.values())
        self._passes = [each.after(landed, tip) for each in self._passes]
        self._tried = [each.after(landed, tip) for each in self._tried]

    def retry_tested(self) -> None:
        """The tools or packages have changed, which may have mended a red target or the environment."""
        self._tried.clear()
        for name, each in self._exclusions.items():
            self._exclusions[name] = attrs.evolve(each, circumstances=()) if each.tested else each

    def is_repeat(self, plan: Plan) -> bool:
        """Whether it only asks again if a refusal still stands."""
        item = plan.items[-1] if plan.items else None
        exclusion = self._exclusion(item) if item and plan.purpose is Purpose.RETRY else None
        return bool(exclusion and not exclusion.tested and exclusion.circumstances[:1] == (plan.tip,))

    def _drop_passes(self, names: Sequence[str]) -> None:
        self._passes = [each for each in self._passes if {*each.names}.isdisjoint(names)]

    def _exclude(
        self, item: Item, plan: Plan, view: View, now: float, *, alone: bool, failed: Landing | None = None
    ) -> None:
        old, tested = self._exclusion(item), failed is not None
        partners, failures = (failed.fails_with, tuple(failed.failed_tests)) if failed else ((), ())
        wait = min(2 * old.wait, LAST_RETRY_SECONDS) if old and old.wait else FIRST_RETRY_SECONDS
        circumstances = _circumstances(item, view, plan.tip, partners, tested=tested)
        self._exclusions[item.name] = Exclusion(
            item.tree, circumstances, alone, tested, None if tested else wait, now, partners, failures
        )
        self._marks[item.name] = (view.items.get(item.name) or item).marked_at


def _plan(purpose: Purpose, view: View, items: Sequence[Item]) -> Plan:
    target = items[0].target
    return Plan(purpose, target, view.tips[target], view.settings, tuple(items))
