"""Landing on a branch that several hosts share."""

import attrs

from interlock.tables import Table


@attrs.frozen
class Pushed:
    """The last commit that a landing put on the remote's branch. A host that lacks it knows to fetch."""

    branch: str
    commit: str


PUSHED = Table("land.pushed", Pushed, key=lambda pushed: (pushed.branch,))
