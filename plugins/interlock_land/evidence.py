"""Writing a run's files, each with its digest."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

import attrs

from interlock.codec import canonical, digest, dump, pretty
from interlock.errors import InvalidInput
from interlock_git.locks import Locked, file_lock
from interlock_git.refs import component
from interlock_land.job import Job
from interlock_land.model import Evidence
from interlock_land.provenance import provenance
from interlock_land.signing import sha256

_OWN_FILE = re.compile(r"attempt-\d+|spec\.json|result\.json|\.gitignore|\.lock|\.DS_Store")


@attrs.frozen
class Written:
    path: Path
    file_sha256: str
    canonical_sha256: str
    signature_path: Path | None = None


def file_name(name: str) -> str:
    """An id as a file name: itself, where that is safe."""
    safe = re.fullmatch(r"\w[\w.-]*", name)
    return name if safe else component(name)[:100] + "-" + digest(name)[:8]


def _is_run(folder: Path) -> bool:
    return not folder.is_file() and all(_OWN_FILE.fullmatch(each.name) for each in folder.glob("*"))


def check_run_folder(folder: Path) -> None:
    """A run may take over an empty folder or an earlier run's, and no other."""
    if not _is_run(folder):
        raise InvalidInput(f"{folder} holds other files", hint="Choose another run_id or artifact_dir.")


def open_run_folder(folder: Path) -> None:
    """Empty of any earlier run's files, and invisible to git wherever it is."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    (folder / "result.json").unlink(missing_ok=True)
    for attempt in folder.glob("attempt-[0-9]*"):
        shutil.rmtree(attempt)


def prune_runs(latest: Path, keep: int) -> None:
    """Delete the oldest runs beside `latest`, unless they are running or hold anything but their records."""
    began = {}
    for mark in latest.parent.glob("*/.gitignore"):
        with suppress(FileNotFoundError):  # another run is pruning too
            began[mark.parent] = mark.stat().st_mtime_ns
    began.pop(latest, None)
    for old in sorted(began, key=lambda run: (began[run], run), reverse=True)[keep - 1 :]:
        if _is_run(old) and not any(old.glob("attempt-*/integration")):
            with suppress(Locked, FileNotFoundError), file_lock(old / ".lock", wait=False):
                shutil.rmtree(old)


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
