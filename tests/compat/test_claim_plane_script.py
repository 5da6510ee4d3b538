"""An orchestrator that knows only claim-plane's flags, variables, refs and habits."""

import json
import os
from pathlib import Path

import pytest

from tests.sandbox.backends import needs_bubblewrap
from tests.support import cli, commit, git, intent_data, op, write

STORE = "class Store:\n    def fetch(self, key) -> bytes:\n        return b''\n"
TERMS = "version: 1\nterms:\n  - id: blob.store\n    canonical: Store\n    aliases: [Vault]\n"
KEYS = {"CLAIM_PLANE_OBSERVATION_KEY": "for-the-monitor", "CLAIM_PLANE_SIGNING_KEY": "for-the-evidence"}


def fetch(access, signature="fetch(key)->bytes"):
    return op(access, "contract", "fetch", signature=signature, subject_concept_id="Store")


@pytest.fixture
def run(repo):
    def succeed(line, folder=repo):
        done = cli(folder, "--db", ".claim-plane/plane.db", *line.split(), env=os.environ | KEYS)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return succeed


def save(folder, **documents):
    write(folder, {f"{name}.json": json.dumps(data) for name, data in documents.items()})


@pytest.mark.one_store
@needs_bubblewrap
def test_from_pinning_to_signed_evidence(repo, tmp_path, run):
    base = commit(repo, {"store.py": STORE})
    write(tmp_path, {"terms.yaml": TERMS})
    policy = "contract:Store::fetch=fetch(key)->bytes"
    save(
        tmp_path,
        store=intent_data("store", "store.py", op("write", "concept", "Store"), fetch("write"), base="main"),
        cache=intent_data(
            "cache",
            *("cache.py", op("extend", "concept", "Vault"), fetch("read")),
            base=base,
            dependencies=["store"],
            preserves=[policy],
            acceptance=["grep -q key.encode store.py && grep -q mended cache.py"],
        ),
    )
    run("pin-intent ../store.json --repo . --out ../store.json")
    kinds = [
        run(f"--semantic --lexicon ../terms.yaml admit ../{n}.json").json()["kind"]
        for n in ("store", "cache")
    ]
    assert kinds == ["independent", "contract_dependency"]
    for name, text in {"store": STORE.replace("b''", "key.encode()"), "cache": "# draft\n"}.items():
        git(repo, "worktree", "add", "-q", f"../{name}")
        write(tmp_path / name, {f"{name}.py": text})
        run(f"observe-start seen-{name} {name} --monitor-id proxy --key-id ci --coverage tool_proxy")
        run(f"observe-seal seen-{name} --key-env CLAIM_PLANE_OBSERVATION_KEY")

    # A manifest is habitually saved in the worktree that it describes.
    worktree = tmp_path / "store"
    run("collect-git store --repo . --out manifest.json", worktree)
    assert run("verify-manifest manifest.json", worktree).json()["findings"] == []
    findings = run("verify-git store --repo .", worktree).json()["findings"]
    assert [(each["severity"], each["path"]) for each in findings] == [("warning", "manifest.json")]
    write(worktree, {"manifest.json": None})

    mend = 'test -f "$CLAIM_PLANE_REPAIR_PLAN" && echo "# mended by $CLAIM_PLANE_INTENT_ID" > cache.py'
    confined = {"backend": "auto", "strict": True, "allow_network": False}
    workers = [
        {
            "intent_id": n,
            "repo_path": f"../{n}",
            "observation_session_id": f"seen-{n}",
            "repair_command": mend,
        }
        for n in ("store", "cache")
    ]
    spec = {
        "run_id": "blobs",
        "base_repo": ".",
        "base_revision": "main",
        "base_commit": base,
        "workers": workers,
        "integration_commands": ["test -f cache.py"],
        "max_attempts": 2,
        "worker_sandbox": confined,
        "integration_sandbox": confined,
        "observation_policy": {"mode": "trusted", "require_complete": True},
        "observation_key_env": "CLAIM_PLANE_OBSERVATION_KEY",
        "evidence_signing_key_env": "CLAIM_PLANE_SIGNING_KEY",
        "result_ref": "refs/claim-plane/runs/blobs",
    }
    save(tmp_path, run=spec)
    attempt = Path(run("integrate ../run.json").json()["evidence_path"]).parent
    assert attempt == repo / ".claim-plane/runs/blobs/attempt-02"
    assert git(repo, "show", "refs/claim-plane/runs/blobs:cache.py") == "# mended by cache"
    checked = run(
        "verify-evidence evidence.json evidence.sig.json --key-env CLAIM_PLANE_SIGNING_KEY", attempt
    )
    assert checked.json()["valid"]
