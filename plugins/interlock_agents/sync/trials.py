"""Showing an agent each place that a sync merged by a trial, so that it can check the result."""

import attrs

from interlock.wording import clip
from interlock_agents.sync.report import Spot
from interlock_git.repo import Repo
from interlock_git.text import line_changes
from interlock_merge.results import Trial

CONTEXT_LINES = 3
MOST_LINES = 24


@attrs.frozen
class MergedPlace:
    trial: Trial
    base: str  # of the merge
    commit: str  # its result, in which the trial's line is counted

    def spot(self, repo: Repo, final: str) -> Spot:
        """The place in `final`, where a later merge of the same sync may have moved or changed it."""
        path = self.trial.path
        base, merged, now = (repo.read(commit, path) or b"" for commit in (self.base, self.commit, final))
        line = _moved(self.trial.line, merged, now)
        runs = (range(at, at + added) for _, _, at, added in line_changes(base, now))
        run = next((each for each in runs if line in each), range(line, line + 1))
        first = max(run.start - CONTEXT_LINES, line - MOST_LINES // 2, 1)
        lines = now.decode(errors="replace").removesuffix("\n").split("\n")
        lines = lines[first - 1 : run.stop - 1 + CONTEXT_LINES]
        shown = [clip(each.rstrip(), 160) for each in lines[:MOST_LINES]]
        more = [f"… and {len(lines) - MOST_LINES} more lines"] if len(lines) > MOST_LINES else []
        return Spot(path, line, self.trial.reason, "\n".join([*shown, *more]))


def _moved(line: int, old: bytes, new: bytes) -> int:
    """Where a line of `old` is in `new`. One that was changed is at the start of what replaced it."""
    shift = 0
    for start, removed, at, added in line_changes(old, new):
        if line < start + removed:
            return line + shift if line < start else at
        shift += added - removed
    return line + shift
