"""`interlock env`."""

import os
import shlex
from collections.abc import Mapping
from typing import Annotated

from interlock import Param, Plane, operation
from interlock.errors import WrongState
from interlock_git.repo import repo_of
from interlock_work.agents import worktree_of
from interlock_work.enrolment import acting_agent, is_main_checkout, name_of
from interlock_work.environment import shell_variables


def _export(name: str, value: str) -> str:
    if name == "PATH":  # the shell that reads this may have more in its PATH than we were given
        return f'export PATH={shlex.quote(value.partition(os.pathsep)[0])}:"$PATH"'
    return f"export {name}={shlex.quote(value)}"


def _view(variables: Mapping[str, str]) -> str:
    return "\n".join(_export(*each) for each in variables.items())


@operation(section="Everyday", operator=True, text=True, view=_view)
def env(
    plane: Plane, name: Annotated[str | None, Param("The agent. Default: this worktree's.")] = None
) -> dict[str, str]:
    """Print a worktree's own ports, Compose project and Python environment, for a shell's `eval`."""
    if name is not None:
        return shell_variables(worktree_of(acting_agent(plane, name)), name)
    if is_main_checkout(worktree := repo_of(plane)):
        hint = "Run it in an agent's worktree, or name the agent."
        raise WrongState("this is the main checkout, not an agent's worktree", hint=hint)
    branch = worktree.branch()
    with plane.read() as tx:
        name = name_of(tx, worktree, branch)
    return shell_variables(worktree, name)
