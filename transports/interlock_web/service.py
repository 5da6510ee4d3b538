"""The page's one way to the operations."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from interlock.plane import Client, Plane
from interlock.settings import read_settings
from interlock.trust import Policy

# No parameter here names a command, replaces the tests or waives a reason for approval.
POLICY = Policy(
    only={
        "status": ["watch"],
        "tasks": [],
        "diff": ["name", "since", "function_context", "merges", "with_"],
        "failure": ["name"],
        "logs": ["name", "lines"],
        "log": ["name", "last", "before"],
        "comment": ["name", "text", "path", "line", "removed", "quote"],
        "approve": ["name", "content", "reason"],
        "land": ["names"],
        "pr": ["names"],
        "stop": ["name"],
        "undo": ["name", "dry_run", "pr"],
        "clean": ["names", "drop", "dry_run"],
    }
)


Progress = Callable[[str], None]


def _ignore(text: str) -> None:
    pass


@attrs.frozen
class Service:
    plane: Plane  # in the main checkout
    policy: Policy = POLICY

    def offers(self, verb: str) -> bool:
        """Its plugin may be switched off."""
        return verb in self.plane.host.verbs

    def call(
        self,
        verb: str,
        arguments: Mapping[str, Any],
        *,
        progress: Progress = _ignore,
        gone: Callable[[], bool] | None = None,
    ) -> Any:
        plane = self.plane.reporting(progress, Client("page", gone) if gone else None)
        plane.ask = None  # the person is at the page, not at the server's terminal
        plane.settings = read_settings(plane.cwd)  # a server outlives changes to them
        return self.policy.call(plane, plane.host.verb(verb), arguments)

    def outcome(
        self, verb: str, arguments: Mapping[str, Any], progress: Progress = _ignore
    ) -> tuple[str, bool]:
        """A call's result in the command line's words, and whether it means "no"."""
        result, traits = self.call(verb, arguments, progress=progress), self.plane.host.verb(verb).traits
        text = traits["view"](result) if "view" in traits else ""
        return text if isinstance(text, str) else "", "refused" in traits and traits["refused"](result)
