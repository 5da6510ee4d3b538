"""Writing a run's files, each with its digest."""

from pathlib import Path

import attrs

from interlock.codec import canonical, digest, dump, pretty
from interlock_land.job import Job
from interlock_land.model import Evidence
from interlock_land.provenance import provenance
from interlock_land.signing import sha256


@attrs.frozen
class Written:
    path: Path
    file_sha256: str
    canonical_sha256: str
    signature_path: Path | None = None


def _write_digest(path: Path, value: str, label: str) -> None:
    path.write_text(f"{value}  {label}\n")


def write_patch(path: Path, content: bytes) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    _write_digest(path.with_name(f"{path.name}.sha256"), sha256(content), path.name)
    return sha256(content)


def write_document(path: Path, value: object) -> Written:
    plain = dump(value)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content := pretty(plain))
    written = Written(path, sha256(content), digest(plain))
    _write_digest(path.with_suffix(".sha256"), written.file_sha256, path.name)
    _write_digest(path.with_suffix(".canonical.sha256"), written.canonical_sha256, f"canonical:{path.name}")
    return written


def policies(job: Job) -> dict[str, object]:
    return provenance(
        job.plane,
        {
            "worker_sandbox": dump(job.acceptance.policy),
            "integration_sandbox": dump(job.tests.policy),
            "repair_sandbox": dump(job.repairs.policy),
            "observation_policy": dump(job.observation),
            "evidence_signing_method": job.signing_method,
        },
    )


def write_evidence(job: Job, folder: Path, evidence: Evidence) -> Written:
    written = write_document(folder / "evidence.json", evidence)
    if job.signer is None:
        return written
    signature = folder / "evidence.sig.json"
    signature.write_bytes(pretty(job.signer.sign(canonical(evidence))))
    return attrs.evolve(written, signature_path=signature)
