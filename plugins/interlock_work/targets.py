"""The branch that work lands on."""

from interlock.errors import InvalidInput, NotFound, nearest
from interlock.wording import counted
from interlock_git.history import behind_upstream
from interlock_git.refs import branch_tip, list_refs
from interlock_git.repo import Repo


def branches(repo: Repo) -> list[str]:
    return [ref.removeprefix("refs/heads/") for ref in list_refs(repo, "refs/heads/")]


def default_target(repo: Repo) -> str:
    if branch := repo.main.branch():
        return branch
    raise InvalidInput("the main checkout is on no branch", hint="Name the target with --into BRANCH.")


def tip_of(repo: Repo, target: str) -> str:
    if tip := branch_tip(repo, target):
        return tip
    if known := branches(repo):
        raise NotFound(f"there is no branch {target!r} to land on", hint=nearest(target, known))
    raise NotFound(f"{target} has no commits yet", hint="Make a first commit, then try again.")


def upstream_note(repo: Repo, target: str) -> str:
    """What to say if the target lacked commits of its upstream at the last fetch. Else empty."""
    upstream, count = behind_upstream(repo, target)
    if not count:
        return ""
    step = f"`git pull` where {target} is checked out brings it up to date."
    return f"{target} is {counted(count, 'commit')} behind {upstream}. {step}"
