"""Work that failed its tests at landing. Whoever ran `land` saw that; its agent has yet to."""

from interlock import Plane
from interlock.store import Tx
from interlock.wording import clip
from interlock_agents.state.news import tell, withdraw
from interlock_agents.state.tables import SETBACKS, Setback
from interlock_git.repo import repo_of
from interlock_git.snapshots import snapshot_ref

_KIND = "landing_failed"


def note_failure(plane: Plane, name: str, reason: str) -> None:
    """The tests' output is left out, as it may hold anything and the store may be shared."""
    repo, reason = repo_of(plane), clip(reason, 400)
    snapshot = repo.resolve(snapshot_ref(name))
    tree = snapshot and repo.tree(snapshot)
    step = "Run `interlock sync`, then that command, and mend what fails."
    with plane.write() as tx:
        if tree:
            SETBACKS.put(tx, Setback(name, tree, reason))
        tell(tx, name, name, _KIND, f"Your work did not land: {reason}.\n{step}")


def clear(tx: Tx, name: str) -> None:
    SETBACKS.delete(tx, *SETBACKS.scan(tx, name))
    withdraw(tx, name, _KIND, "")
