"""The `[land]` table of the settings."""

from typing import Literal

import attrs

from interlock import Plane
from interlock.sandbox import SandboxPolicy
from interlock_land.reasons import Reason
from interlock_land.signing import Method
from interlock_observe.policy import ObservationPolicy

Style = Literal["merge", "rebase", "squash"]
_POSITIVE = attrs.validators.gt(0)


@attrs.frozen
class LandSettings:
    timeout: int = attrs.field(default=1800, validator=_POSITIVE)  # seconds, for each command
    sandbox: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    history: Style | None = None  # by default merge, or rebase under `merge.ff=only`
    review: bool = False  # all work needs approval
    allow: tuple[Reason, ...] = ()  # these reasons need none
    jobs: int = attrs.field(default=1, validator=[_POSITIVE, attrs.validators.le(64)])  # test runs at once
    notify: str | None = None  # what `watch` runs when a person is needed
    run_acceptance: bool = False
    repair: str | None = None
    repair_sandbox: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    attempts: int = attrs.field(default=2, validator=_POSITIVE)
    signing_key_env: str | None = None
    signing_method: Method = "hmac-sha256"
    key_id: str = "default"
    observation_policy: ObservationPolicy = attrs.field(factory=ObservationPolicy)
    keep: tuple[str, ...] = ("node_modules", ".venv")  # ignored paths that stay in the test checkout
    ignore_readers: bool = False  # where it cannot be told who uses a copy, broken code is proof enough
    junit: tuple[str, ...] = ()  # globs for JUnit XML reports, if they are not in a usual place
    keep_runs: int = attrs.field(default=100, validator=_POSITIVE)
    worktrees: str | None = None  # the folder for `start`, relative to the main checkout


def land_settings(plane: Plane) -> LandSettings:
    return plane.settings.section("land", LandSettings)
