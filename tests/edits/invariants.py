"""Checks a simulation's four invariants, on the real files and with git's own commands.

1. Admitted work merges.
2. Git's view is the truth.
3. What lands was meant, and was tested.
4. Nobody's work is lost.

Each edit writes a token that no other has, so a file's tokens say whose work is in it.
"""

import re
from functools import cache

from interlock_git.repo import discover, repo_of
from interlock_git.trees import commit_tree
from interlock_merge.commits import common_base, merge_commits
from interlock_work.agents import AGENTS, landing_order, reachable
from interlock_work.history import stored_inputs
from interlock_work.news import CONFLICT, undelivered
from interlock_work.tables import LAST_CHECKS, VERSIONS
from interlock_work.work import snapshot_of
from tests.support import git

TOKEN = re.compile(r"tok\d+z")


def files_in(root):
    return {path.name: path.read_bytes() for path in root.iterdir() if path.name != ".git"}


def tokens_in(root):
    return set(TOKEN.findall(b"".join(files_in(root).values()).decode()))


class Invariants:
    def __init__(self, plane, hands, tested):
        self.plane, self.hands, self.tested, self.repo = plane, hands, tested, repo_of(plane)
        self.unaware = set()  # those who have made no tool call since somebody used git
        self.heard = {hand.name: "" for hand in hands}
        self.written, self.authors = {}, {}  # by token, its file and its worktree
        self.removed = set()  # on purpose
        self.disputed = set()  # somebody has chosen whether to keep these, so either end is right
        self.merge, self.snapshots = cache(self._merge), {}
        self.admitted = []
        self.tip = self.repo.commit("main")

    def hears(self, hand, reply):
        self.unaware.discard(hand.name)
        self.heard[hand.name] += f"\n{reply.denial}\n{reply.context}"
        if "landed work was reverted" in (reply.context or ""):  # so it is the agent's to keep or take out
            self.disputed |= tokens_in(hand.root) & self.removed
        return reply

    def note_write(self, root, files):
        for path, text in files.items():
            old = set(TOKEN.findall((root / path).read_text() if (root / path).exists() else ""))
            new = set(TOKEN.findall(text or ""))
            self.removed |= old - new
            self.written |= dict.fromkeys(new, path)
            self.authors = dict.fromkeys(new, root) | self.authors

    def note_sync(self, hand, done):
        """What an agent keeps of a conflict is up to that agent."""
        for spot in done.conflicts if done.synced else ():
            there = hand.text(spot.path) if (hand.root / spot.path).exists() else ""
            blocks = re.findall(r"^<{7} .*?^>{7} ", there, re.MULTILINE | re.DOTALL)
            self.disputed |= set(TOKEN.findall("".join(blocks)))
            self.disputed |= {t for t, path in self.written.items() if path == spot.path and not blocks}
        if done.dropped:  # its own removals of the producer's code go with that code
            self.disputed |= self.removed
        if done.synced and "main" in done.took:
            assert self.repo.is_ancestor(self.tip, discover(hand.root).commit("HEAD")), "main is not merged"

    def note_tidying(self, hand, before):
        """`git stash`, `reset --hard` and `clean` take only the agent's own, unlanded edits."""
        gone, back = before - (after := tokens_in(hand.root)), after - before
        others = {token for token in gone - self.disputed - self.removed if self.authors[token] != hand.root}
        assert not others, f"tidying took others' work from {hand.name}: {others}"
        self.disputed |= gone | back

    def note_outside_commit(self):
        self.unaware = {hand.name for hand in self.hands}
        self.tip = self.repo.commit("main")

    def holds(self, name):
        with self.plane.read() as tx:
            return AGENTS.get(tx, name).holds

    def with_producers(self, name):
        return sorted(reachable({hand.name: self.holds(hand.name) for hand in self.hands}, name))

    def problems(self, name):
        with self.plane.read() as tx:
            return [row.problem for row in VERSIONS.scan(tx, name) if row.problem]

    def snapshot(self, hand):
        with self.plane.read() as tx:
            agent = AGENTS.get(tx, hand.name)
            key = repr((agent, stored_inputs(tx, agent), files_in(hand.root)))
        key = (key, self.tip, discover(hand.root).commit("HEAD"))
        if key not in self.snapshots:
            snapshot, work = snapshot_of(self.plane, agent)
            self.snapshots[key] = snapshot.commit, work.bases
            if work.bases.reverts:  # the work is the agent's again, though somebody took it out on purpose
                self.disputed |= tokens_in(hand.root) & self.removed
        return self.snapshots[key]

    def _merge(self, onto, snapshot, copied, reverts, grafts, name):
        base = common_base(self.plane, [onto, *copied, *reverts], [snapshot, *reverts], grafts)
        if base == snapshot:
            return onto
        merged = merge_commits(self.plane, onto, snapshot, names=("the rest", name), base=base)
        for each in merged.conflicts:
            texts = (self.repo.read(commit, each.path) or b"" for commit in (base, onto, snapshot))
            versions = b"\n--------\n".join(texts).decode()
            raise AssertionError(f"the admitted work of {name} does not merge: {each.message}\n{versions}")
        return commit_tree(self.repo, merged.tree, [onto, snapshot], "Check", fixed=True)

    def _is_admitted(self, hand):
        if hand.name in self.unaware or self.problems(hand.name):
            return False
        with self.plane.read() as tx:
            last = LAST_CHECKS.get(tx, hand.name)
        return self.snapshot(hand)[1].reverts == (last.bases.reverts if last else ())

    def check(self):
        assert self.repo.commit("main") == self.tip, "the target moved without a landing"
        hands = {hand.name: hand for hand in self.hands}
        for name in hands:
            self._check_told(name)
        sound = {name for name, hand in hands.items() if self._is_admitted(hand)}
        needs = {name: self.holds(name) for name in hands}
        self.admitted = [name for name in hands if reachable(needs, name) <= sound]
        onto = self.tip
        for name in (name for group in landing_order(self.admitted, needs) for name in group):
            snapshot, bases = self.snapshot(hands[name])
            onto = self.merge(onto, snapshot, bases.copied, bases.reverts, bases.grafts, name)

    def _check_told(self, name):
        with self.plane.read() as tx:
            paths = [row.path for row in VERSIONS.scan(tx, name) if row.problem]
            queued = "".join(n.message for n in undelivered(tx, name) if n.notice_type == CONFLICT)
        for path in paths:
            assert re.search(rf"{path}.* does not merge", self.heard[name] + queued), f"{name} was not told"

    def land(self, names):
        self.check()
        hands, on_main = {hand.name: hand for hand in self.hands}, tokens_in(self.repo.root)
        files = {name: files_in(hands[name].root) for name in names}
        for name in names:
            self.snapshot(hands[name])
        report = self.plane.land(names)
        for each in report.results:
            assert each.result != "needs_approval", f"{each.name} did honest work, but {each.reason}"
            surprised = each.result == "conflict" and set(names) <= set(self.admitted)
            assert not surprised, (
                f"{each.name} first met a conflict at landing: {each.reason}\n{each.details}"
            )
        assert files == {name: files_in(hands[name].root) for name in names}, (
            "landing touched an agent's files"
        )
        tip = self.repo.commit("main")
        assert (tip != self.tip) == bool(report.landed)
        if report.landed:
            assert self.repo.tree(tip) in self.tested.read_text().split(), "what landed was not tested"
            assert b"BROKEN" not in b"".join(t for p, t in files_in(self.repo.root).items() if "txt" in p)
            now, meant = (
                tokens_in(self.repo.root),
                set().union(*(tokens_in(hands[n].root) for n in report.landed)),
            )
            assert now - on_main <= meant, f"work rode along: {now - on_main - meant}"
            assert not (undone := on_main - now - self.removed - self.disputed), f"undid {undone}"
        for root in (self.repo.root, *(hands[name].root for name in report.landed)):
            assert git(root, "status", "--porcelain") == "", f"landed work is uncommitted in {root.name}"
            assert self.repo.is_ancestor(discover(root).commit("HEAD"), tip)
        self.tip = tip
        return report

    def check_nothing_is_lost(self):
        landed = tokens_in(self.repo.root)
        lost = self.written.keys() - self.removed - self.disputed - landed
        assert not lost, f"work was lost: {lost}"
        assert not (revived := landed & self.removed - self.disputed), f"removed work came back: {revived}"
