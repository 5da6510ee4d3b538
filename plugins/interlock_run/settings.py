"""The `[run]` table of the settings."""

from typing import Any

import attrs
from attrs.validators import gt, le, optional

from interlock import Plane

_FINITE = [gt(0), le(10**12)]


@attrs.frozen
class AgentSettings:
    start: tuple[str, ...] = ()  # empty for a host, whose plugin has its command lines
    resume: tuple[str, ...] = ()
    args: tuple[str, ...] = ()  # more flags for a host
    host: str | None = None  # by default, the host of this name

    @staticmethod
    def reshape(data: Any) -> Any:
        if isinstance(data, dict) and any(isinstance(data.get(key), str) for key in ("start", "resume")):
            raise ValueError('no shell reads a command, so give its words: ["my-agent", "{prompt}"]')
        return data

    def __attrs_post_init__(self) -> None:
        if self.start and (self.args or self.host):
            raise ValueError("`args` and `host` are for a host, so they do not go with `start`")
        if self.resume and not self.start:
            raise ValueError("`resume` needs `start`")


@attrs.frozen
class RunSettings:
    agent: str | None = None
    jobs: int = attrs.field(default=4, validator=[gt(0), le(200)])
    attempts: int = attrs.field(default=3, validator=[gt(0), le(100)])
    timeout: float = attrs.field(default=3600, validator=_FINITE)  # seconds of each task's agent
    budget: float | None = attrs.field(default=None, validator=optional(_FINITE))  # dollars for each task
    budget_tokens: int | None = attrs.field(default=None, validator=optional(_FINITE))
    commands: tuple[str, ...] = ()  # shell commands that a host may run, besides the tests
    agents: dict[str, AgentSettings] = attrs.Factory(dict)


def run_settings(plane: Plane) -> RunSettings:
    return plane.settings.section("run", RunSettings)
