"""This clone's requests into one target, as the store, the remote and the forge have them."""

import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from functools import partial
from itertools import count

import attrs

from interlock import Plane
from interlock.audit import log
from interlock.errors import NotFound
from interlock.store import Tx
from interlock_forge.forge import Forge, PullRequest, State
from interlock_forge.remotes import PREFIX
from interlock_forge.stacks import in_order
from interlock_git.branches import moving_lock
from interlock_git.locks import file_lock
from interlock_git.refs import interlock_ref, list_refs, set_ref
from interlock_git.remote import Remote
from interlock_git.repo import Repo
from interlock_git.trees import commit_tree, empty_tree
from interlock_work.agents import AGENTS, clone_id
from interlock_work.refresh import visit
from interlock_work.reviews import REVIEWS, Build, Review


def own_reviews(remote: Remote) -> list[Review]:
    clone = clone_id(remote.repo)
    with remote.plane.read() as tx:
        return [each for each in REVIEWS.scan(tx) if (each.clone, each.remote) == (clone, remote.name)]


def requests_lock(remote: Remote) -> AbstractContextManager[int]:
    """No landing waits for it, and its holder waits for no landing."""
    waiting = partial(remote.plane.progress, "Waiting for another `interlock pr`")
    return file_lock(remote.repo.state_dir / "pr.lock", on_wait=waiting)


def _commits(review: Review) -> set[str]:
    builds = [each for each in (review.previous, review.pushed, review.pushing) if each]
    ours = (
        commit
        for build in builds
        for each in build.workers
        for commit in (each.snapshot, each.base, each.reviewed)
    )
    return {*filter(None, ours), *(commit for build in builds for commit in (build.head, build.merge))}


def log_event(tx: Tx, event: str, review: Review) -> None:
    build = review.pushed
    where = {"base": build.base, "head": build.head} if build else {}
    for name in review.names:
        log(
            tx,
            event,
            name,
            None,
            {"branch": review.branch, "number": review.number, "url": review.url} | where,
        )


@attrs.define
class Requests:
    """The caller holds `requests_lock`."""

    remote: Remote
    forge: Forge | None
    target: str
    tip: str = ""  # the remote's
    reviews: dict[str, Review] = attrs.Factory(dict)  # by branch, as are the rest
    found: dict[str, PullRequest] = attrs.Factory(dict)
    heads: dict[str, str] = attrs.Factory(dict)  # of all the remote's branches with our prefix
    notes: list[str] = attrs.Factory(list)  # for the report

    @property
    def plane(self) -> Plane:
        return self.remote.plane

    @property
    def repo(self) -> Repo:
        return self.remote.repo

    def read(self) -> None:
        """The forge is asked before the fetch, so that the tip has all that it calls merged."""
        self.reviews = {each.branch: each for each in own_reviews(self.remote) if each.target == self.target}
        for review in self.reviews.values():
            self.find(review)
        with moving_lock(self.repo):  # a push may have outlived a `pr` that was killed
            self.remote.fetch(self.target, PREFIX)
        if not (tip := self.repo.resolve(self.remote.tracking(self.target))):
            hint = "Push it first, or name the target with --into."
            raise NotFound(f"{self.remote.name} has no branch {self.target!r}", hint=hint)
        tracking = self.remote.tracking("")
        listed = list_refs(self.repo, tracking + PREFIX)
        self.tip, self.heads = tip, {ref.removeprefix(tracking): commit for ref, commit in listed.items()}
        for review in list(self.reviews.values()):
            self._settle_push(review)

    def find(self, review: Review) -> PullRequest | None:
        """An earlier request from a branch of the same name is not this one."""
        self.found.pop(review.branch, None)
        if self.forge and (request := self.forge.find(review.branch)):
            heads = [build.head for build in (review.pushed, review.pushing) if build]
            if request.state is State.OPEN or request.number == review.number or request.head in heads:
                self.found[review.branch] = request
        return self.found.get(review.branch)

    def are_as_read(self) -> bool:
        """Ask the forge again. Tests take time, in which people merge requests and edit them."""

        def states() -> list[tuple[State, bool] | None]:
            return [
                (each.state, each.auto_merge) if each else None for each in map(self.found.get, self.reviews)
            ]

        before = states()
        for review in self.reviews.values():
            self.find(review)
        return states() == before

    def _settle_push(self, review: Review) -> None:
        """Find out whether a push that was cut short arrived."""
        head = self.heads.get(review.branch)
        if review.pushing and head and self.repo.is_ancestor(review.pushing.head, head):
            self.note_pushed(review, review.pushing)
        elif not (review.pushed and (head or review.is_open or review.branch in self.found)):
            self.forget(review)
        elif review.pushing:  # a new wish for auto-merge was meant for what did not arrive
            wanted = review.auto_merge and bool(review.auto_merge_head)
            self.save(attrs.evolve(review, pushing=None, auto_merge=wanted))

    def note_pushed(self, review: Review, build: Build) -> None:
        """Also commits each snapshot on its agent's branch, so that later edits count from there."""
        before = {each.snapshot for each in review.pushed.workers} if review.pushed else set()
        new = {each.name: each.snapshot for each in build.workers if each.snapshot not in before}
        is_update = review.is_open and review.pushed and review.pushed.head != build.head
        previous = review.pushed if is_update else review.previous
        review = self.reviews[review.branch] = attrs.evolve(
            review, pushed=build, pushing=None, previous=previous
        )
        with self.plane.write() as tx:
            REVIEWS.put(tx, review)
            agents = AGENTS.get_many(tx, [(name,) for name in new])
            AGENTS.put(tx, *(attrs.evolve(each, carried=(*each.carried, new[each.name])) for each in agents))
            if is_update:
                log_event(tx, "pull_request_updated", review)
        for agent in agents:
            visit(self.plane, agent)

    def save(self, review: Review, event: str = "") -> Review:
        if review != (old := self.reviews.get(review.branch)):
            if not (old and _commits(review) <= _commits(old)):  # git must not prune them
                parents = sorted(_commits(review) | _commits(old or review))
                keep = commit_tree(self.repo, empty_tree(self.repo), parents, "Pull request", fixed=True)
                set_ref(self.repo, interlock_ref("requests", review.branch), keep)
            with self.plane.write() as tx:
                REVIEWS.put(tx, review)
                if event:
                    log_event(tx, event, review)
            self.reviews[review.branch] = review
        return review

    def forget(self, review: Review, event: str = "") -> None:
        with self.plane.write() as tx:
            REVIEWS.delete(tx, *REVIEWS.get_many(tx, [(review.branch,)]))
            if event:
                log_event(tx, event, review)
        self.reviews.pop(review.branch, None)
        set_ref(self.repo, interlock_ref("requests", review.branch), None)

    def new_review(self, name: str, snapshot: str, taken: Collection[str] = ()) -> Review:
        """Not stored yet. The forge is asked, so that an expired login shows before any test or push."""
        with self.plane.read() as tx:
            used, now = {each.lower() for each in (*taken, *(x.branch for x in REVIEWS.scan(tx)))}, tx.now()
        stem = PREFIX + (re.sub(r"[^\w-]+", "-", name.removeprefix(PREFIX)).strip("-")[-60:] or "work")
        branches = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        branch = next(each for each in branches if each.lower() not in used and self._is_free(each, snapshot))
        self.find(review := Review(branch, self.remote.name, self.target, clone_id(self.repo), now))
        return review

    def _is_free(self, branch: str, snapshot: str) -> bool:
        """A branch is taken over only if the work has all its commits, as after a push by hand."""
        in_the_way = [each for each in self.heads if f"{each}/".lower().startswith(f"{branch}/".lower())]
        return all(
            each == branch and self.repo.is_ancestor(self.heads[each], snapshot) for each in in_the_way
        )

    def is_auto_merging(self, branch: str) -> bool:
        return branch in self.found and self.found[branch].auto_merge

    def lowest_first(self) -> list[Review]:
        """Oldest first, but each after the one that it is stacked on."""
        bases = {branch: [each.pushed.base] if each.pushed else [] for branch, each in self.reviews.items()}
        oldest = sorted(bases, key=lambda each: (not self.is_auto_merging(each), self.reviews[each].since))
        return [self.reviews[branch] for branch in in_order(oldest, bases.__getitem__)]

    def below(self, review: Review) -> list[Review]:
        """The open requests that it is stacked on, lowest first."""
        found = [review]
        while found[0].pushed and (lower := self.reviews.get(found[0].pushed.base)) and lower not in found:
            found.insert(0, lower)
        return found[:-1]
