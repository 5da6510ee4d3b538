"""Install `interlock merge` as the driver that `git merge`, `rebase` and `cherry-pick` use."""

import shlex
import sys
from typing import Annotated

import attrs

from interlock import Param, Plane, operation

NAME = "interlock"


@attrs.frozen
class Driver:
    installed: bool
    default: bool  # used for every file that has no `merge` attribute


def _describe(driver: Driver) -> str:
    if not driver.installed:
        return "Git merges by lines again in this repository."
    if driver.default:
        return "Git now merges by structure in this repository. Undo with `interlock merge-driver --remove`."
    return f"Another driver stays git's default here. Files with `merge={NAME}` in .gitattributes use ours."


@operation(section="Upkeep", operator=True, text=True, view=_describe)
def merge_driver(
    plane: Plane,
    *,
    remove: Annotated[bool, Param("Take the driver out again.")] = False,
    trial: Annotated[bool, Param("Let git accept trial merges too. Nothing then runs your tests.")] = False,
) -> Driver:
    """Make git merge by structure in this repository. Only its local git configuration changes."""
    from interlock_git.repo import repo_of

    repo = repo_of(plane)
    settings = {f"merge.{NAME}.name": "Interlock's structural merge", f"merge.{NAME}.driver": _command(trial)}
    if remove:
        repo.unset_config("merge.default", only_if=NAME)
        for key in settings:
            repo.unset_config(key)
        return Driver(installed=False, default=False)
    default = repo.config("merge.default") in ("", "text", NAME)
    for key, value in (settings | {"merge.default": NAME} if default else settings).items():
        repo.set_config(key, value)
    return Driver(installed=True, default=default)


def _command(trial: bool) -> str:
    """Git's own line merge takes over if Interlock is gone or fails, so that merging never breaks."""
    python = shlex.quote(sys.executable).replace("%", "%%")
    options = "--write --left-name=ours --right-name=theirs --marker-size=%L --path=%P" + " --trial" * trial
    return (
        f"{python} -P -m interlock merge {options} %O %A %B; "
        "code=$?; case $code in 0|2) exit $code;; esac; "
        "git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B"
    )
