"""Decides whether the test checkout's dependency folders can serve the next tree."""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence

from interlock_git.index import read_cache, write_cache
from interlock_git.repo import Repo
from interlock_git.scratch import untracked_paths
from interlock_isolation.places import is_source_code
from interlock_isolation.routes import scripts_of
from interlock_work import venvs

_INSTALLED_BY = "interlock-installed-by"
_DEFINES_DEPENDENCIES = re.compile(
    r"(^|/)("
    r"[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+|pyproject\.toml|setup\.(py|cfg)|Pipfile"
    r"|(uv|poetry|pixi|mise|hatch)\.toml|tox\.ini|noxfile\.py|environment\.ya?ml"
    r"|package\.json|npm-shrinkwrap\.json|pnpm-workspace\.yaml|\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.cjs"
    r"|deno\.jsonc?|patches/[^/]+|Cargo\.toml|go\.(mod|sum|work)|Gemfile|[^/]+\.gemspec|composer\.json"
    r"|pom\.xml|[^/]+\.gradle(\.kts)?|[^/]+\.versions\.toml|mix\.exs|pubspec\.yaml|Podfile"
    r"|Package\.(swift|resolved)|[^/]+\.[cf]sproj|[^/]+[.-]lock(b|file|\.json|\.yaml|\.toml)?"
    r"|\.(python|node|ruby)-version|\.nvmrc|\.tool-versions|\.worktreeinclude"
    r")$",
    re.IGNORECASE,
)


def _installer(checkout: Repo, setup: str | None) -> str:
    """The set-up command, the scripts that it names, and the tools that it finds."""
    scripts = scripts_of(checkout, [setup], {"PATH": ""}) if setup else {}
    tools = [shutil.which(name) for name in ("python", "python3", "node")]
    # Scripts among the installed files would differ once they are installed.
    installed = {checkout.root / path for path in untracked_paths(checkout.root)} if scripts else set()
    own = sorted(
        (path, text)
        for path, text in scripts.items()
        # A Makefile also names the project's code, which has no say in what is installed.
        if (path.suffix == ".sh" or path.name in str(setup) or not is_source_code(path.name))
        and installed.isdisjoint([path, *path.parents])
    )
    facts = (setup, own, tools, os.environ.get("VIRTUAL_ENV"))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def still_valid(
    checkout: Repo, changed: Sequence[str] | None, *, keep: Sequence[str], setup: str | None
) -> Sequence[str]:
    """The patterns of `keep`, or none if the folders may hold a package that this tree does not ask for."""
    installer = _installer(checkout, setup)
    is_same = changed is not None and not any(map(_DEFINES_DEPENDENCIES.search, changed))
    if is_same and read_cache(checkout, _INSTALLED_BY) == installer:
        return keep
    venvs.remove(checkout)
    write_cache(checkout, _INSTALLED_BY, installer)
    return ()


def discard(checkout: Repo) -> None:
    """Keep nothing for the next tree, as after an install that failed halfway."""
    write_cache(checkout, _INSTALLED_BY, "")
