"""The hooks that the kernel calls.

A plugin is a module named by an entry point in the group `interlock`. Every command imports it, so it
contains only `@hookimpl` functions, which import the real work when called, and `INTERLOCK_API`.
A plugin that calls hooks of its own declares them there too, in a class named `Hookspecs`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from interlock import hookspec

if TYPE_CHECKING:
    from interlock.lifecycle.dependencies import Edge
    from interlock.plane import Plane
    from interlock.repository import Repository
    from interlock.sandbox import Sandbox
    from interlock.semantic import SemanticResolver
    from interlock.settings import Assembly
    from interlock.store import Store, Tx
    from interlock.syntax import Extractor


@hookspec(firstresult=True)
def interlock_store(scheme: str, location: str, namespace: str) -> Store | None:
    """Open the store at `location` when state is first needed; None if `scheme` is not yours.

    A plain path has the scheme `sqlite`. For a URL, `namespace` names the repository, so that one server
    can keep many apart.
    """


@hookspec(firstresult=True)
def interlock_extractor(path: str) -> Extractor | None:
    """The extractor for a file, chosen by its name; None if the language is not yours."""


@hookspec(firstresult=True)
def interlock_sandbox(name: str) -> Sandbox | None:
    """The sandbox backend of that name, just before a command runs; None if it is not yours."""


@hookspec
def interlock_sandbox_names() -> Mapping[str, bool] | None:
    """The names of your sandbox backends, each with whether `auto` may choose it.

    `auto` takes the first that isolates and has no `problem`, and asks a third party's plugin before ours.
    """


@hookspec(firstresult=True)
def interlock_semantic_resolver(lexicon: Path) -> SemanticResolver | None:
    """Load a lexicon, once for each plane; None if the format is not yours."""


@hookspec(firstresult=True)
def interlock_transport(name: str, assembly: Assembly) -> Callable[[Sequence[str]], int] | None:
    """A function from arguments to an exit status that serves operations; None if `name` is not yours.

    `assembly` is what was loaded to find you. A plane that is given it need not load that again.
    """


@hookspec(firstresult=True)
def interlock_repository(path: Path) -> Repository | None:
    """The worktree that contains `path`, when a plane opens; None if there is none."""


@hookspec
def interlock_operations() -> Mapping[str, str] | None:
    """Your verbs, each with the `module:function` that declares it. A module is imported only when used."""


@hookspec
def interlock_dependencies(tx: Tx, intent_ids: Sequence[str]) -> Sequence[Edge] | None:
    """Edges from these intents that you keep yourself, for `graph` to show. They may form a cycle.

    Runs inside a read transaction. They play no part in admission, and make nobody stale.
    """


@hookspec
def interlock_promoted(tx: Tx, intent_id: str, version: int) -> None:
    """A promotion has raised an intent from `version` to the next, and has taken nothing from it.

    Runs inside its write transaction.
    """


@hookspec
def interlock_refresh_edits(
    plane: Plane, intent_ids: Sequence[str], patterns: Sequence[str], partly: Sequence[str]
) -> None:
    """Bring these intents' edits up to date (`admission.edits.record_edits`) for these path patterns.

    Runs outside any transaction, just before another intent asks to reserve those patterns. Under those in
    `partly` it asks only for symbols or regions, so only there does a change need its hunks.
    """


@hookspec
def interlock_audit(plane: Plane) -> Mapping[str, Sequence[Any]] | None:
    """Your sections of the audit bundle, when one is written."""
