"""Checks a simulation's invariants on the real files, with landing's merge and none of admission's."""

import re
from functools import cache

from interlock.lifecycle.records import LIVE, find
from interlock_git.repo import discover, repo_of
from interlock_git.trees import commit_tree
from interlock_merge.commits import merge_commits
from interlock_work.agents import AGENTS, inherited, landing_order, reachable, snapshot_of
from interlock_work.news import CONFLICT, undelivered
from interlock_work.tables import VERSIONS
from tests.support import git

TOKEN = re.compile(r"tok\d+z")


class Referee:
    def __init__(self, plane, hands, tested):
        self.plane, self.hands, self.tested, self.repo = plane, hands, tested, repo_of(plane)
        self.unaware = set()  # those who have made no tool call since a commit from outside
        self.heard = {hand.name: "" for hand in hands}
        self.written, self.removed, self.disputed = {}, set(), set()
        self.merge, self.snapshots = cache(self._merge), {}
        self.vouched = []
        self.tip = self.repo.commit("main")

    def hears(self, hand, reply):
        self.unaware.discard(hand.name)
        self.heard[hand.name] += f"\n{reply.denial}\n{reply.context}"
        return reply

    def note_write(self, root, files):
        for path, text in files.items():
            old = set(TOKEN.findall((root / path).read_text() if (root / path).exists() else ""))
            new = set(TOKEN.findall(text or ""))
            self.removed |= old - new
            self.written |= dict.fromkeys(new, path)

    def note_sync(self, hand, done):
        """What an agent keeps of a conflict is up to that agent."""
        for spot in done.conflicts if done.synced else ():
            there = hand.text(spot.path) if (hand.root / spot.path).exists() else ""
            blocks = re.findall(r"^<{7} .*?^>{7} ", there, re.MULTILINE | re.DOTALL)
            self.disputed |= set(TOKEN.findall("".join(blocks)))
            self.disputed |= {
                token for token, path in self.written.items() if path == spot.path and not blocks
            }
        if done.dropped:  # its own removals of the producer's code go with that code
            self.disputed |= self.removed

    def note_outside_commit(self):
        self.unaware = {hand.name for hand in self.hands}
        self.tip = self.repo.commit("main")

    def agent(self, name):
        with self.plane.read() as tx:
            return AGENTS.get(tx, name)

    def holds(self, name):
        return self.agent(name).holds

    def with_producers(self, name):
        return sorted(reachable({hand.name: self.holds(hand.name) for hand in self.hands}, name))

    def live(self):
        with self.plane.read() as tx:
            return [hand for hand in self.hands if find(tx, hand.name).state in LIVE]

    def problems(self, name):
        with self.plane.read() as tx:
            return [row.problem for row in VERSIONS.scan(tx, name) if row.problem]

    def _snapshot(self, hand):
        files = [(path.name, path.read_bytes()) for path in hand.root.iterdir()]
        with self.plane.read() as tx:
            agent = AGENTS.get(tx, hand.name)
            lineage = (agent, inherited(tx, agent))
        key = repr((files, lineage, discover(hand.root).commit("HEAD")))
        if key not in self.snapshots:
            self.snapshots[key] = snapshot_of(self.plane, agent).commit
        return self.snapshots[key]

    def _merge(self, onto, snapshot, name):
        merged = merge_commits(self.plane, onto, snapshot, names=("the rest", name))
        assert not merged.conflicts, f"the admitted work of {name} does not merge: {merged.conflicts}"
        return commit_tree(self.repo, merged.tree, list({onto, snapshot}), "Check", fixed=True)

    def check(self):
        assert self.repo.commit("main") == self.tip, "the target moved without a landing"
        live = {hand.name: hand for hand in self.live()}
        for name in live:
            self._check_told(name)
        sound = {name for name in live if name not in self.unaware and not self.problems(name)}
        needs = {name: self.holds(name) for name in self.heard}
        self.vouched = [name for name in live if reachable(needs, name) <= sound]
        onto = self.tip
        for group in landing_order(self.vouched, needs, dict.fromkeys(self.vouched, ())):
            for name in group:
                onto = self.merge(onto, self._snapshot(live[name]), name)

    def _check_told(self, name):
        with self.plane.read() as tx:
            paths = [row.path for row in VERSIONS.scan(tx, name) if row.problem]
            queued = "".join(n.message for n in undelivered(tx, name) if n.notice_type == CONFLICT)
        for path in paths:
            assert re.search(rf"{path}.* does not merge", self.heard[name] + queued), f"{name} was not told"

    def land(self, names):
        self.check()
        report = self.plane.land(names)
        for each in report.results:
            surprised = (
                each.result == "conflict" and each.name in self.vouched and set(names) <= set(self.vouched)
            )
            assert not surprised, (
                f"{each.name} first met a conflict at landing: {each.reason}\n{each.details}"
            )
        tip = self.repo.commit("main")
        assert (tip != self.tip) == bool(report.landed)
        if report.landed:
            assert self.repo.tree(tip) in self.tested.read_text().split(), "what landed was not tested"
            assert "BROKEN" not in git(self.repo.root, "grep", "-h", ".", tip, "--", "*.txt")
            assert git(self.repo.root, "status", "--porcelain") == ""
        self.tip = tip
        return report

    def check_nothing_is_lost(self):
        landed = set(TOKEN.findall(git(self.repo.root, "grep", "-h", ".", "main")))
        lost = self.written.keys() - self.removed - self.disputed - landed
        assert not lost, f"work was lost: {lost}"
        assert not (revived := landed & self.removed - self.disputed), f"removed work came back: {revived}"
