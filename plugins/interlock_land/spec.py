"""The run spec that `integrate` reads."""

import attrs

from interlock.sandbox import SandboxPolicy
from interlock_land.signing import Method
from interlock_observe.policy import ObservationPolicy

DEFAULT_RUNS = ".claim-plane/runs"
MAX_ATTEMPTS = 100
_POSITIVE = attrs.validators.gt(0)


@attrs.frozen
class WorkerSpec:
    intent_id: str
    repo_path: str
    repair_command: str | None = None
    observation_trace: str | None = None
    observation_session_id: str | None = None


@attrs.frozen(kw_only=True)
class RunSpec:
    """Which worktrees to integrate on which base, and how. Paths start at the current folder."""

    run_id: str
    base_repo: str
    base_revision: str
    base_commit: str | None = None
    workers: tuple[WorkerSpec, ...] = attrs.field(validator=attrs.validators.min_len(1))
    integration_commands: tuple[str, ...] = ()
    max_attempts: int = attrs.field(default=1, validator=[_POSITIVE, attrs.validators.le(MAX_ATTEMPTS)])
    repair_timeout: int = attrs.field(default=900, validator=_POSITIVE)
    integration_timeout: int = attrs.field(default=600, validator=_POSITIVE)
    run_worker_acceptance: bool = True
    require_clean_worker_acceptance: bool = True
    require_clean_integration_commands: bool = True
    artifact_dir: str = DEFAULT_RUNS
    keep_integration_worktree: bool = False
    complete_on_success: bool = False
    result_ref: str | None = None
    worker_sandbox: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    integration_sandbox: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    repair_sandbox: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    observation_policy: ObservationPolicy = attrs.field(factory=ObservationPolicy)
    observation_key_env: str | None = None
    broker_key_env: str | None = None
    evidence_signing_key_env: str | None = None
    evidence_signing_method: Method = "hmac-sha256"
    evidence_key_id: str = "default"
