"""Deciding what each request's branch is to be. Nothing is pushed here."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import starmap

import attrs

from interlock.codec import digest
from interlock.errors import WrongState
from interlock.wording import clip, counted, listing
from interlock_forge.choosing import Choice, Wishes
from interlock_forge.commits import write_branch
from interlock_forge.description import summary_of, title_of
from interlock_forge.parts import Part
from interlock_forge.report import Outcome, Sent
from interlock_forge.requests import Requests
from interlock_forge.stacks import Reach, arrange
from interlock_forge.testing import Tested, Tester
from interlock_git.remote import ContainsSecret
from interlock_git.trees import commit_tree
from interlock_land.job import Refusal, Result
from interlock_land.landing_checks import or_refusal
from interlock_land.report import Landing
from interlock_land.request import Options
from interlock_land.styles import Unwritable, Written
from interlock_secrets.masking import mask
from interlock_work.agents import landing_order
from interlock_work.history import commits_beyond
from interlock_work.reviews import Build, Problem, Review, Submitted
from interlock_work.tables import Bases
from interlock_work.targets import tip_of

_LASTING = (Result.FAILED, Result.CONFLICT, Result.NOTHING_TO_LAND)  # until the work or the target changes


class _Refused(Exception):
    def __init__(self, *outcomes: Outcome) -> None:
        self.outcomes = outcomes


@attrs.define(slots=False)
class Plan:
    """Refused work falls back to what its request has. If that is refused too, the branch stays as it is."""

    requests: Requests
    choice: Choice
    wishes: Wishes
    options: Options
    refused: dict[str, Outcome] = attrs.Factory(dict)  # by worker
    touched: set[str] = attrs.Factory(set)  # the branches that this run is about
    _parts: dict[str, Part] = attrs.Factory(dict)  # by worker, those still in
    _reviews: dict[str, Review] = attrs.Factory(dict)  # by branch, with the new ones
    _members: dict[str, list[str]] = attrs.Factory(dict)  # by branch, for those still in
    _landings: dict[str, Landing] = attrs.Factory(dict)
    _known: dict[tuple[str, str], tuple[Bases, Reach]] = attrs.Factory(dict)

    def build(self) -> list[Review]:
        """The requests whose branches change, each with its new build as `pushing`."""
        self._group()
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
        tests, command = review.pushed.tests, review.pushed.test_command
        return Outcome(
            name=name, result=sent, target=review.target, tests=tests, test_command=command, note=note
        )

    @cached_property
    def _tester(self) -> Tester:
        requests, options = self.requests, attrs.evolve(self.options, into=self.requests.target)
        parts = [*self.choice.submitted.values(), *self._parts.values()]
        return Tester(options.batches(requests.plane, requests.repo, parts)[0], requests.tip)

    @cached_property
    def _inputs(self) -> str:
        snapshots = sorted(each.taken.commit for each in self._parts.values())
        return digest([self.requests.tip, snapshots, self._tester.like.test])

    def _read(self, name: str) -> tuple[Bases, Reach]:
        requests, part = self.requests, self._parts[name]
        if (key := (name, part.taken.commit)) not in self._known:
            bases, _ = part.history(requests.plane, part.taken, requests.target, requests.tip)
            self._known[key] = bases, Reach.of(requests.plane, requests.repo, part, bases)
        return self._known[key]

    def _outcome(self, name: str, refusal: Refusal) -> Outcome:
        reason, hint, target = refusal.reason, refusal.hint, self.requests.target
        return Outcome(
            name=name, result=refusal.result, target=target, reason=reason, hint=hint, details=refusal.details
        )

    def _group(self) -> None:
        """Put each worker in a request, and apply the flags to those that they are meant for."""
        requests, wishes = self.requests, self.wishes
        self._reviews = {each.branch: each for each in requests.lowest_first()}
        self._members = {branch: each.names for branch, each in self._reviews.items()}
        self._parts = dict(self.choice.submitted)
        for name, part in self.choice.latest.items():
            if not isinstance(part, Refusal):
                self._parts[name] = part
                if not isinstance(read := or_refusal(self._read, name), Refusal):
                    continue
                part = read
            self._leave_out(self._outcome(name, part), is_tried=False)
        named = [name for name in self.choice.latest if name in self._parts]
        rings = landing_order(list(self._parts), {name: self._read(name)[1].needs for name in self._parts})
        for name in named:
            self._join(named if wishes.batch else next(ring for ring in rings if name in ring))
        for branch, review in self._reviews.items():
            is_meant = wishes.refresh or not self.choice.latest.keys().isdisjoint(self._members[branch])
            if is_meant:
                self._reviews[branch] = attrs.evolve(
                    review,
                    draft=review.draft or (wishes.draft and not review.is_open),
                    auto_merge=review.auto_merge or wishes.auto_merge,
                    message=mask(wishes.message) if wishes.message else review.message,
                    history=wishes.history or review.history,
                )
            build = review.pushed
            if is_meant or not (build and build.summary and build.base in (requests.target, *self._reviews)):
                self.touched.add(branch)
        for branch, review in self._reviews.items() if self._parts else ():
            problem = review.problem
            if problem and problem.inputs == self._inputs and not self.options.how.retest:
                refusal = Refusal(Result(problem.result), problem.reason, problem.hint)
                names = self._members.pop(branch)
                self.refused |= {
                    name: self._outcome(name, refusal) for name in names if branch in self.touched
                }

    def _join(self, names: Sequence[str]) -> None:
        """Have these workers in one request."""
        branches = [branch for branch, members in self._members.items() if not set(members).isdisjoint(names)]
        if branches[1:] and self.wishes.batch:
            hint = "Close all but one of them, or leave out --batch."
            raise WrongState(
                f"this work is in {len(branches)} requests already: {listing(branches)}", hint=hint
            )
        if not branches:
            branches = [
                self.requests.free_branch(
                    "-".join(names[:3]), self._parts[names[0]].taken.commit, self._reviews
                )
            ]
            self._reviews[branches[0]] = self.requests.new_review(branches[0])
        placed = {name for members in self._members.values() for name in members}
        self._members.setdefault(branches[0], []).extend(name for name in names if name not in placed)

    def _leave_out(self, outcome: Outcome, *, is_tried: bool = True) -> None:
        name, submitted = outcome.name, self.choice.submitted.get(outcome.name)
        branch = next((each for each, names in self._members.items() if name in names), None)
        self.refused.setdefault(name, outcome)
        if submitted and (self._parts[name].is_new or not is_tried):
            self._parts[name] = submitted
        elif (
            branch
            and submitted
            and not (outcome.result == Result.NOTHING_TO_LAND and self._members[branch][1:])
        ):
            inputs = self._inputs if outcome.result in _LASTING and not outcome.target_fails else ""
            problem = Problem(inputs, str(outcome.result), clip(mask(outcome.reason), 400), outcome.hint)
            self._reviews[branch] = attrs.evolve(self._reviews[branch], problem=problem)
            self.touched.add(branch)
            del self._members[branch]
        elif branch:
            self._members[branch].remove(name)
            if not self._members[branch]:
                del self._members[branch]
        else:
            self._parts.pop(name, None)

    def _build_all(self) -> dict[str, Build]:
        reach = {name: self._read(name)[1] for names in self._members.values() for name in names}
        stacks = arrange(self._members, reach)
        # A request that no longer overlaps the one below it is rebuilt along with that.
        bases = {branch: each.pushed.base for branch, each in self._reviews.items() if each.pushed}
        meant = set(self.touched)
        while more := {b for s in stacks for b in s if meant & {*s, *map(bases.get, s)}} - meant:
            meant |= more
        stacks = [stack for stack in stacks if stack[0] in meant]
        if any(self._is_stale(stack) for stack in stacks):
            for stack in stacks:
                self._check(stack)
            self._test([branch for branch in self._members if branch in meant] if stacks[1:] else stacks[0])
        built = {branch: build for stack in stacks for branch, build in self._build_stack(stack).items()}
        for branch in meant & self._members.keys():
            self._reviews[branch] = attrs.evolve(self._reviews[branch], problem=None)
        self.touched = meant
        return built

    def _is_current(self, branch: str, base: str, start: str) -> bool:
        review, test = self._reviews[branch], self._tester.like.test
        build, stored = review.pushed, self.requests.reviews.get(branch)
        if not (build and stored and build.summary) or self.options.how.retest:
            return False
        return (
            (build.base, build.start, build.head) == (base, start, self.requests.heads.get(branch))
            and [each.snapshot for each in build.workers]
            == [self._parts[n].taken.commit for n in self._members[branch]]
            and (review.message, review.history) == (stored.message, stored.history)
            and test in (None, build.test_command)
        )

    def _is_stale(self, stack: Sequence[str]) -> bool:
        bases = [self.requests.target, *stack]
        starts = [self.requests.tip, *(self.requests.heads.get(branch, "") for branch in stack)]
        return not all(map(self._is_current, stack, bases, starts))

    def _check(self, stack: Sequence[str]) -> None:
        """What `land` has no reason to ask."""
        names = [name for branch in stack for name in self._members[branch]]
        for name in names:
            if refusal := self._rides_along(name):
                raise _Refused(self._outcome(name, refusal))
        if merging := [branch for branch in stack[1:] if self.requests.is_auto_merging(branch)]:
            name = next(
                (each for each in reversed(names) if self._parts[each].is_new), self._members[merging[0]][0]
            )
            where = self._reviews[merging[0]].url
            reason = f"{where} would be stacked on another request, and is set to merge by itself"
            raise _Refused(
                self._outcome(name, Refusal(Result.WAITING, reason, "Wait for that merge, or turn it off."))
            )

    def _rides_along(self, name: str) -> Refusal | None:
        """Why an agent's request would have work that nobody submitted, if so."""
        requests, part, (bases, _) = self.requests, self._parts[name], self._read(name)
        repo, target = requests.repo, requests.target
        if not (part.agent and part.is_new):
            return None
        for producer, loan in bases.holds.items():
            theirs = self._parts[producer].taken if producer in self._parts else None
            has_loan = theirs and (repo.is_ancestor(loan, theirs.commit) or repo.tree(loan) == theirs.tree)
            if not (has_loan or producer in self.choice.latest.keys() - self.refused.keys()):
                reason = f"it has work of {producer} that is in no pull request"
                return Refusal(
                    Result.WAITING, reason, f"Name {producer} too, or use `interlock sync --without`."
                )
        branches = [each.taken.commit for each in self._parts.values() if not each.agent]
        local, own, covered = (
            commits_beyond(repo, requests.tip, tips)
            for tips in ([tip_of(repo, target)], [part.taken.commit], [*bases.copied, *branches])
        )
        if unpushed := local & own - covered:
            commits = counted(len(unpushed), "commit")
            reason = f"it builds on {commits} of {target} that {requests.remote.name} lacks"
            hint = f"Push {target} first. Or run `git branch BRANCH {target}`, and name BRANCH too."
            return Refusal(Result.REFUSED, reason, hint)
        return None

    def _test(self, branches: Sequence[str]) -> Tested:
        tested = self._tester.test(
            [self._parts[name] for branch in branches for name in self._members[branch]]
        )
        if refused := tested.refused:
            # Those that wait may pass once their producer has fallen back to what its request has.
            first = [each for each in refused if each.result is not Result.WAITING] or refused
            raise _Refused(*map(Outcome.of, first))
        return tested

    def _build_stack(self, stack: Sequence[str]) -> Mapping[str, Build]:
        built, below = {}, list[Build]()
        for height, branch in enumerate(stack):
            base, start = (
                (stack[height - 1], below[-1].head) if below else (self.requests.target, self.requests.tip)
            )
            build = self._reviews[branch].pushed
            if not (build and self._is_current(branch, base, start)):
                build = built[branch] = self._build(branch, base, below, self._test(stack[: height + 1]))
            below.append(build)
        return built

    def _build(self, branch: str, base: str, below: Sequence[Build], tested: Tested) -> Build:
        requests, review, names = self.requests, self._reviews[branch], self._members[branch]
        repo, start, tree = requests.repo, below[-1].head if below else requests.tip, tested.steps[-1].tree
        if tree == repo.tree(start):
            refusal = Refusal(Result.NOTHING_TO_LAND, f"it has no changes that {base} lacks")
            raise _Refused(self._outcome(names[-1], refusal))
        written = self._write(review, start, tested)
        snapshots = {each.step.intent_id: each.step.snapshot_commit for each in written}
        landings = [tested.landings[name] for name in names]
        self._landings |= {each.name: each for each in landings}
        workers = tuple(
            Submitted(
                name, snapshots[name], frozen.base, mask(part.task), landing.content, allowed, part.reviewed
            )
            for name, landing in zip(names, landings, strict=True)
            for part, frozen in [(self._parts[name], tested.result.workers[name])]
            for allowed in [tuple(sorted(map(str, frozen.allowed)))]
        )
        merged = [requests.tip, *(each.merge for each in below[-1:]), *snapshots.values()]
        return Build(
            workers,
            base,
            start,
            written[-1].step.commit,
            commit_tree(repo, tree, repo.independent(merged), f"Merge {requests.target}", fixed=True),
            title_of(review.message, workers),
            summary_of(requests.target, requests.tip, landings),
            str(landings[-1].tests),
            landings[-1].test_command,
            shared=bool(review.pushed and review.pushed.shared),
        )

    def _write(self, review: Review, start: str, tested: Tested) -> list[Written]:
        names, old = self._members[review.branch], review.pushed
        stored = self.requests.reviews.get(review.branch, review)
        squash = (review.history or self._tester.like.settings.history) == "squash"
        if (review.history != stored.history or (squash and review.message != stored.message)) and old:
            old = old if old.shared else None
        message = review.message if squash or self.wishes.message else None
        try:
            written = write_branch(tested, names, start, old, squash=squash, message=message)
            self.requests.remote.check(written[-1].step.commit, "this work", approved=True)
        except Unwritable as error:
            raise _Refused(*starmap(self._outcome, error.refusals.items())) from error
        except ContainsSecret as error:
            raise _Refused(self._outcome(names[-1], Refusal.of(error))) from error
        return written
