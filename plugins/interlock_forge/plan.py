"""Deciding what each request's branch is to be. Nothing is pushed here."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import attrs

from interlock.codec import digest
from interlock.errors import WrongState
from interlock.wording import clip, listing
from interlock_forge.builds import Builder
from interlock_forge.choosing import Choice, Wishes
from interlock_forge.parts import Part
from interlock_forge.report import Outcome, Sent
from interlock_forge.requests import Requests
from interlock_forge.stacks import Reach, arrange
from interlock_forge.testing import Tested, TipTester
from interlock_forge.unsubmitted import unsubmitted_work
from interlock_land.job import Refusal, Result
from interlock_land.landing_checks import or_refusal
from interlock_land.report import Landing
from interlock_land.request import Options
from interlock_land.styles import Unwritable
from interlock_secrets.masking import mask
from interlock_work.agents import landing_order
from interlock_work.reviews import Build, Problem, Review
from interlock_work.tables import READY

# These hold until a request or the target changes.
_LASTING = (Result.FAILED, Result.CONFLICT, Result.WAITING, Result.NOTHING_TO_LAND)


class _Refused(Exception):
    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self.outcomes = list(outcomes)


@attrs.define(slots=False)
class Plan:
    """Refused work falls back to what its request has. If that is refused too, the branch stays as it is."""

    requests: Requests
    choice: Choice
    wishes: Wishes
    options: Options
    refused: dict[str, Outcome] = attrs.Factory(dict)  # by worker
    touched: set[str] = attrs.Factory(set)  # the branches that this run is about
    has_tested: bool = False
    _parts: dict[str, Part] = attrs.Factory(dict)  # by worker
    _reviews: dict[str, Review] = attrs.Factory(dict)  # by branch, with the new ones
    _members: dict[str, list[str]] = attrs.Factory(dict)  # by branch, for those that are not refused
    _landings: dict[str, Landing] = attrs.Factory(dict)
    _reaches: dict[tuple[str, str], Reach] = attrs.Factory(dict)

    def build(self) -> list[Review]:
        """The requests whose branches change, each with its new build as `pushing`."""
        self._group()
        self._apply_wishes()
        self._leave_out_known_problems()
        while True:
            try:
                built = self._build_all()
                break
            except _Refused as error:
                for outcome in error.outcomes:
                    self._leave_out(outcome)
        for branch in self._reviews.keys() & self.requests.reviews.keys() - built.keys():
            self.requests.save(self._reviews[branch])
        return [attrs.evolve(self._reviews[branch], pushing=build) for branch, build in built.items()]

    def passed(self, review: Review, name: str, sent: Sent, note: str) -> Outcome:
        if landing := self._landings.get(name):
            return attrs.evolve(Outcome.of(landing), result=sent, note=f"{landing.note} {note}".strip())
        assert review.pushed
        outcome = Outcome(name=name, result=sent, target=review.target, note=note)
        return attrs.evolve(outcome, tests=review.pushed.tests, test_command=review.pushed.test_command)

    def is_still_ready(self) -> bool:
        """Whether the new work has kept its marks. A person may have stopped it during the tests."""
        names = [name for name, part in self._parts.items() if part.is_new and name not in self.refused]
        with self.requests.plane.read() as tx:
            return not self.wishes.only_ready or all(READY.get(tx, name) for name in names)

    @cached_property
    def _tester(self) -> TipTester:
        requests, options = self.requests, attrs.evolve(self.options, into=self.requests.target)
        parts = [*self.choice.submitted.values(), *self._parts.values()]
        return TipTester(options.batches(requests.plane, requests.repo, parts)[0], requests.tip)

    @cached_property
    def _inputs(self) -> str:
        snapshots = sorted(each.taken.commit for each in self._parts.values())
        merging = sorted(filter(self.requests.is_auto_merging, self._reviews))
        return digest([self.requests.tip, snapshots, merging, self._tester.like.test])

    def _reach(self, name: str) -> Reach:
        requests, part = self.requests, self._parts[name]
        if (key := (name, part.taken.commit)) not in self._reaches:
            bases, _ = part.history(requests.plane, part.taken, requests.target, requests.tip)
            self._reaches[key] = Reach.of(requests.plane, requests.repo, part, bases)
        return self._reaches[key]

    def _refusing(self, refusals: Mapping[str, Refusal]) -> _Refused:
        return _Refused(Outcome.refusing(name, self.requests.target, why) for name, why in refusals.items())

    def _group(self) -> None:
        """Put each worker in a request. Agents that borrowed from each other share one."""
        self._reviews = {each.branch: each for each in self.requests.lowest_first()}
        self._members = {branch: each.names for branch, each in self._reviews.items()}
        self._parts = dict(self.choice.submitted)
        for name, part in self.choice.latest.items():
            if not isinstance(part, Refusal):
                self._parts[name] = part
            read = part if isinstance(part, Refusal) else or_refusal(self._reach, name)
            if isinstance(read, Refusal):
                self.refused[name] = Outcome.refusing(name, self.requests.target, read)
                self._parts.pop(name, None)
        self._parts = self.choice.submitted | self._parts
        named = [name for name in self.choice.latest if name not in self.refused]
        groups = landing_order(list(self._parts), {name: self._reach(name).needs for name in self._parts})
        for name in named:
            self._join(named if self.wishes.batch else next(group for group in groups if name in group))

    def _join(self, names: Sequence[str]) -> None:
        """Have these workers in one request, as far as they have none."""
        branches = [branch for branch, members in self._members.items() if not set(members).isdisjoint(names)]
        if branches[1:] and self.wishes.batch:
            hint = "Close all but one of them, or leave out --batch."
            raise WrongState(f"this work is in several requests already: {listing(branches)}", hint=hint)
        if branches:
            branch = branches[0]
        else:
            review = self._new_review(names)
            branch, self._reviews[review.branch] = review.branch, review
        placed = {name for members in self._members.values() for name in members}
        self._members.setdefault(branch, []).extend(name for name in names if name not in placed)

    def _new_review(self, names: Sequence[str]) -> Review:
        snapshot = self._parts[names[0]].taken.commit
        return self.requests.new_review("-".join(names[:3]), snapshot, self._reviews)

    def _rename(self, old: str) -> None:
        """A new request's branch is named for the workers that are left in it."""
        review = self._reviews.pop(old)
        new = self._new_review(self._members[old]).branch
        self._reviews[new] = attrs.evolve(review, branch=new)
        self._members = {new if each == old else each: names for each, names in self._members.items()}
        self.touched = self.touched - {old} | {new}

    def _apply_wishes(self) -> None:
        wishes, live = self.wishes, (self.requests.target, *self._reviews)
        for branch, review in self._reviews.items():
            named, build = self.choice.latest.keys() & self._members[branch], review.pushed
            if named - self.refused.keys():
                self._reviews[branch] = attrs.evolve(
                    review,
                    draft=review.draft or (wishes.draft and not review.is_open),
                    auto_merge=review.auto_merge or wishes.auto_merge,
                    message=mask(wishes.message) if wishes.message else review.message,
                    history=wishes.history or review.history,
                )
            if named or wishes.refresh or not (build and build.summary and build.base in live):
                self.touched.add(branch)

    def _leave_out_known_problems(self) -> None:
        """So that a refresh tests nothing while nothing changes. Work that is named is tried again."""
        for branch, review in self._reviews.items():
            is_named = not (self.wishes.refresh or self.choice.latest.keys().isdisjoint(review.names))
            problem = None if is_named or self.options.how.retest else review.problem
            if problem and problem.inputs == self._inputs:
                refusal, names = Refusal(Result(problem.result), problem.reason, problem.hint), review.names
                del self._members[branch]
                for name in names if branch in self.touched else ():
                    self.refused.setdefault(name, Outcome.refusing(name, review.target, refusal))

    def _leave_out(self, outcome: Outcome) -> None:
        name, submitted = outcome.name, self.choice.submitted.get(outcome.name)
        branch = next((each for each, names in self._members.items() if name in names), None)
        is_empty = outcome.result == Result.NOTHING_TO_LAND
        if submitted and is_empty:
            outcome = attrs.evolve(outcome, commit=None, hint="Close its request.")
        self.refused.setdefault(name, outcome)
        if branch is None:
            return
        if submitted:  # --auto-merge was meant for the new work, and not for what the request has
            self._reviews[branch] = self.requests.reviews[branch]
        if submitted and self._parts[name].is_new:
            self._parts[name] = submitted
        elif submitted and not (is_empty and self._members[branch][1:]):
            inputs = self._inputs if outcome.result in _LASTING and not outcome.target_fails else ""
            problem = Problem(inputs, str(outcome.result), clip(mask(outcome.reason), 400), outcome.hint)
            self._reviews[branch] = attrs.evolve(self._reviews[branch], problem=problem)
            self.touched.add(branch)
            del self._members[branch]
        else:
            self._members[branch].remove(name)
            self._members = {each: names for each, names in self._members.items() if names}
            if branch in self._members and branch not in self.requests.reviews:
                self._rename(branch)

    def _build_all(self) -> dict[str, Build]:
        reach = {name: self._reach(name) for names in self._members.values() for name in names}
        stacks, meant = arrange(self._members, reach), set(self.touched)
        # A request that no longer overlaps the one below it is rebuilt along with that.
        bases = {branch: each.pushed.base for branch, each in self._reviews.items() if each.pushed}
        while more := {b for s in stacks for b in s if meant & {*s, *map(bases.get, s)}} - meant:
            meant |= more
        stacks = [stack for stack in stacks if stack[0] in meant]
        if any(map(self._is_stale, stacks)):
            for stack in stacks:
                self._check(stack)
            self._test([branch for stack in stacks for branch in stack])  # all together, as `land` would
        built = {branch: build for stack in stacks for branch, build in self._build_stack(stack).items()}
        for branch in meant & self._members.keys():
            self._reviews[branch] = attrs.evolve(self._reviews[branch], problem=None)
        self.touched = meant
        return built

    def _is_current(self, branch: str, base: str, start: str) -> bool:
        review, build = self._reviews[branch], self._reviews[branch].pushed
        if not (build and build.summary) or self.options.how.retest:
            return False
        snapshots = [self._parts[name].taken.commit for name in self._members[branch]]
        return (
            (build.base, build.start, build.head) == (base, start, self.requests.heads.get(branch))
            and [each.snapshot for each in build.workers] == snapshots
            and (build.message, build.history) == (review.message, review.history)
            and self._tester.like.test in (None, build.test_command)
        )

    def _is_stale(self, stack: Sequence[str]) -> bool:
        starts = [self.requests.tip, *(self.requests.heads.get(branch, "") for branch in stack)]
        return not all(map(self._is_current, stack, [self.requests.target, *stack], starts))

    def _check(self, stack: Sequence[str]) -> None:
        """What `land` has no reason to ask."""
        parts = {name: self._parts[name] for branch in stack for name in self._members[branch]}
        latest = self.choice.latest.keys() - self.refused.keys()
        for name, part in parts.items():
            if refusal := unsubmitted_work(self.requests, part, self._reach(name).bases, parts, latest):
                raise self._refusing({name: refusal})
        if merging := next(filter(self.requests.is_auto_merging, stack[1:]), None):
            name = next((each for each in reversed(parts) if parts[each].is_new), self._members[merging][0])
            reason = f"{self._reviews[merging].url} is set to merge by itself, so it cannot be stacked"
            hint = "Wait for the merge, or turn that off."
            raise self._refusing({name: Refusal(Result.WAITING, reason, hint)})

    def _test(self, branches: Sequence[str]) -> Tested:
        self.has_tested = True
        tested = self._tester.test([self._parts[name] for each in branches for name in self._members[each]])
        if refused := tested.refused:
            # Those that wait may pass once their producer has fallen back to what its request has.
            first = [each for each in refused if each.result is not Result.WAITING] or refused
            raise _Refused(map(Outcome.of, first))
        return tested

    def _build_stack(self, stack: Sequence[str]) -> dict[str, Build]:
        requests, built = self.requests, dict[str, Build]()
        lower: tuple[str, Build] | None = None
        for height, branch in enumerate(stack, 1):
            review, names = self._reviews[branch], self._members[branch]
            base, start = (lower[0], lower[1].head) if lower else (requests.target, requests.tip)
            if not ((build := review.pushed) and self._is_current(branch, base, start)):
                tested = self._test(stack[:height])
                squash = (review.history or self._tester.like.settings.history) == "squash"
                try:
                    build = Builder(requests.remote, review, names, tested, lower, squash).build()
                except Unwritable as error:
                    raise self._refusing(error.refusals) from error
                built[branch] = build
                self._landings |= {name: tested.landings[name] for name in names}
            lower = branch, build
        return built
