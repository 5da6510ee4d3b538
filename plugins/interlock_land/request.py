"""What `land` and `test` were asked to do, and the batches that it comes to."""

from collections.abc import Sequence
from typing import Any

import attrs

from interlock import Plane, load
from interlock.errors import InvalidInput
from interlock.sandbox import SandboxPolicy
from interlock.settings import with_flags
from interlock.wording import CONTROLS
from interlock_git.repo import Repo
from interlock_land.approval.waivers import require_person, waiving_flag
from interlock_land.batch import Batch
from interlock_land.mode import How, Mode
from interlock_land.reasons import Reason
from interlock_land.settings import LandSettings, land_settings
from interlock_land.sources import Source, find_source
from interlock_land.trusted_settings import trusted_settings


@attrs.frozen
class Options:
    how: How
    test: str | None = None
    no_test: bool = False
    allow: Sequence[Reason] = ()
    into: str | None = None
    sandbox: str | None = None
    flags: dict[str, Any] = attrs.Factory(dict)  # keys of `[land]`; None leaves the setting

    def __attrs_post_init__(self) -> None:
        if self.test is not None and not self.test.strip():
            raise InvalidInput("the test command is empty", hint="Give a command, or leave --test out.")
        if self.how.message is not None and not CONTROLS.sub("", self.how.message).strip():
            raise InvalidInput("the commit message is empty", hint="Give a message, or leave -m out.")
        if self.test and self.no_test:
            raise InvalidInput("--test and --no-test contradict each other", hint="Leave one out.")

    def _settings(self, plane: Plane) -> LandSettings:
        settings = with_flags(land_settings(plane), self.flags, "land")
        allow = (*settings.allow, *load(self.allow, list[Reason], source="allow"))
        policy = settings.sandbox
        if self.sandbox is not None:
            named = SandboxPolicy.of(self.sandbox)
            policy = attrs.evolve(policy, backend=named.backend, strict=named.strict)
        repair = settings.repair if self.how.mode is Mode.LAND else None
        return attrs.evolve(settings, allow=allow, sandbox=policy, repair=repair)

    def batches(self, plane: Plane, repo: Repo, sources: Sequence[Source]) -> list[Batch]:
        """One for each target. Raises if an agent asks for less than the settings do."""
        by_target: dict[str, list[Source]] = {}
        for source in {each.name: each for each in sources}.values():
            target = source.lands_on(repo, self.into)
            if source.revision == f"refs/heads/{target}":
                hint = "Name the work to land, or another target with --into."
                raise InvalidInput(f"{source.name} is the target itself", hint=hint)
            by_target.setdefault(target, []).append(source)
        return [self.batch(plane, repo, *each) for each in by_target.items()]

    def batch(self, plane: Plane, repo: Repo, target: str, sources: Sequence[Source]) -> Batch:
        trusted = trusted_settings(plane, repo, target, sources)
        if flag := waiving_flag(trusted, test=self.test, no_test=self.no_test, allow=self.allow):
            require_person(plane, flag)
        own = plane.at(".")
        own.settings = attrs.evolve(trusted, test=False if self.no_test else self.test or trusted.test)
        return Batch(own, repo, target, sources, self._settings(own), self.how)

    def sources(self, plane: Plane, repo: Repo, names: Sequence[str]) -> list[Source]:
        return [find_source(plane, repo, name, self.into) for name in names]
