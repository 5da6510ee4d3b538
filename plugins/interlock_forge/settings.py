"""The `[forge]` table of the settings."""

from typing import Literal

import attrs

from interlock import Plane


@attrs.frozen
class ForgeSettings:
    kind: Literal["github", "gitlab", "none"] | None = None  # by default, known from the remote's host
    reviewers: tuple[str, ...] = ()  # people outside the project whose comments reach the agents too
    ci: bool = True  # whether checks run on a request, so that --auto-merge waits for one to begin
    poll_seconds: float = attrs.field(default=30, validator=attrs.validators.gt(0))  # for `watch --pr`


def forge_settings(plane: Plane) -> ForgeSettings:
    return plane.settings.section("forge", ForgeSettings)
