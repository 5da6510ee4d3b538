"""Work that undoes something on the target, most likely by accident."""

from collections.abc import Iterator

from interlock.wording import counted, listing
from interlock_git.history import commits_made_in, reflog
from interlock_git.refs import branch_tip
from interlock_git.text import is_binary, line_changes
from interlock_git.trees import Delta, Entry, entry_at
from interlock_land.approval.changes import OwnChanges
from interlock_land.reasons import Question, Reason
from interlock_merge.trees import changes_between
from interlock_work.history import commits_beyond, merge_base


def _moves(own: OwnChanges) -> Iterator[tuple[str, str, bool]]:
    """Each move of the branch that may have taken in the target's commits without their changes.

    As the old and new commit, and whether the new one shows what the files then held. After
    `git reset --soft main` it does not. After `git merge -s ours main` it does, and lacks main's changes.
    """
    repo = own.repo
    log = reflog(own.worktree) if own.worktree else reflog(repo, own.branch) if own.branch else []
    for move in log:
        is_reset = move.message.startswith("reset:") or not move.message
        if is_reset and move.old not in ("", move.new) and all(map(repo.has_object, move[:2])):
            yield move.old, move.new, False
    # A sync writes every change. It may make several merges, of which the reflog names only the last.
    syncs = (m for m in log if m.message.startswith("interlock") and all(map(repo.has_object, m[:2])))
    by_sync = {commit for move in syncs for commit in commits_beyond(repo, move.old, [move.new])}
    for commit in sorted(own.commits - by_sync):
        if len(parents := repo.parents(commit)) > 1:
            yield parents[0], commit, True


def _lacking(own: OwnChanges, change: Delta, file: Entry | None) -> set[int]:
    """The hunks of a change, by number, that a file is wholly without: it has their old lines and no new."""
    if not (change.old and change.new):  # it adds or deletes the file
        return {0} if bool(file) == bool(change.old) else set()
    old, new, text = (own.read(change.path, entry) or b"" for entry in (change.old, change.new, file))
    if is_binary(old) or is_binary(new) or old == new:
        return {0} if file == change.old else set()
    before, after, lines = ([line.strip() for line in each.split(b"\n")] for each in (old, new, text))
    only_before, only_after, present = {*before} - {*after, b""}, {*after} - {*before, b""}, set(lines)
    found = set()
    for number, (start, removed, at, added) in enumerate(line_changes(old, new)):
        gone = only_before.intersection(before[start - 1 : start - 1 + removed])
        fresh = only_after.intersection(after[at - 1 : at - 1 + added])
        if file == change.old or ((gone or fresh) and gone <= present and fresh.isdisjoint(present)):
            found.add(number)
    return found


def _taken_out(own: OwnChanges) -> set[str]:
    """The files where the work takes out a change of the target's that it never had."""
    repo, bases, found = own.repo, own.bases, set()
    own_landings = {each.commit for each in own.landings}
    for old, new, shows_files in _moves(own):
        if not (repo.merge_bases(old, bases.tip) and repo.merge_bases(new, bases.tip)):
            continue
        before, after = (merge_base(own.plane, bases.theirs, [commit]) for commit in (old, new))
        if not commits_beyond(repo, before, [after]) - own_landings:
            continue
        incoming = changes_between(repo, before, after)
        for mine in (each for each in own.files if each.path in incoming):
            change = incoming[mine.path]
            never_had = [mine.new, *(entry_at(repo, c, mine.path) for c in [old, *[new] * shows_files])]
            lacking = set.intersection(*(_lacking(own, change, file) for file in never_had))
            if lacking and lacking - _lacking(own, change, mine.old):
                found.add(mine.path)
    return found


def _dropped(own: OwnChanges) -> list[str]:
    """The work's commits that were once the target's tip. Its own earlier landings are its to bring back."""
    if not own.commits:
        return []
    tips = set(own.commits).intersection(move.new for move in reflog(own.repo, f"refs/heads/{own.target}"))
    tips |= own.commits & {own.start}
    tips -= {commit for each in own.landings for commit in (each.after, each.commit)}
    if tips and (local := branch_tip(own.repo, own.target)):  # it may be ahead of the remote's tip
        tips -= own.repo.merged_into(local, tips)
    if tips and own.worktree:
        tips -= commits_made_in(own.worktree).keys()
    elif tips:  # a branch that is named again is meant
        tips -= {own.bases.head, *(commits_made_in(own.repo, own.branch) if own.branch else ())}
    return sorted(tips)


def undoing_questions(own: OwnChanges) -> Iterator[Question]:
    target = own.target
    if paths := [] if own.was_submitted else sorted(_taken_out(own)):
        why = f"it takes out changes to {listing(paths)} that landed on {target} while it worked"
        hint = (
            f"Its branch took in those commits without their changes, as after `git reset --soft {target}`."
        )
        yield Question(Reason.UNDOES, tuple(paths), why, hint=f"{hint} Put the changes back.")
    if dropped := _dropped(own):
        (last, *_), commits = own.repo.independent(dropped), commits_beyond(own.repo, own.bases.tip, dropped)
        paths = sorted(changes_between(own.repo, merge_base(own.plane, [own.bases.tip], [last]), last))
        why = f"it brings back {counted(len(commits), 'commit')} that {target} dropped, up to {last[:7]}"
        hint = f"Leave that out with `git rebase --autostash --onto {own.bases.tip[:12]} {last[:12]}`."
        yield Question(Reason.UNDOES, tuple(paths), f"{why} ({listing(paths)})" if paths else why, hint=hint)
