"""Evidence that is built here from the format alone, with none of Interlock's code."""

import base64
import hashlib
import hmac
import json
import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from interlock.errors import InvalidInput
from tests.support import cli, commit, git, write

LINES = "".join(f"line {n}\n" for n in range(20))
SECRET = "sésame"


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def sha(content):
    return hashlib.sha256(content).hexdigest()


class Foreign:
    def __init__(self, repo, folder):
        self.repo, self.folder, self.path = repo, folder, folder / "evidence.json"
        self.base = commit(repo, {"f": LINES})
        first, last = LINES.replace("line 0", "first"), LINES.replace("line 19", "last")
        workers = {
            "one": self.worker("one", {"f": first}),
            "team/two": self.worker("team/two", {"f": last, "b": b"\0"}),
        }
        result, tree, patch = self.change({"f": first.replace("line 19", "last"), "b": b"\0"})
        write(folder, {"result.patch": patch, "../spec.json": '{ "run_id": "café" }'})
        merge = {"applied_order": list(workers), "result_tree": tree, "result_commit": result}
        merge |= {"result_patch_path": str(folder / "result.patch"), "result_patch_sha256": sha(patch)}
        self.data = {
            "protocol": "claim-plane.verified-evidence.v4",
            "run_id": "café",
            "attempt": 1,
            "clean": True,
        }
        self.data |= {"base_commit": self.base, "workers": workers, "merge": merge}
        self.data |= {"spec_sha256": sha(canonical({"run_id": "café"}))}
        self.sign()

    def change(self, files):
        made = commit(self.repo, files)
        git(self.repo, "reset", "-q", "--hard", self.base)
        patch = subprocess.check_output(["git", "diff", "--binary", self.base, made], cwd=self.repo)
        return made, git(self.repo, "rev-parse", f"{made}^{{tree}}"), patch

    def worker(self, name, files):
        made, tree, patch = self.change(files)
        home = self.folder / "workers" / name
        write(home, {"worker.patch": patch, "manifest.json": "{}"})
        return {
            "base_commit": self.base,
            "snapshot_commit": made,
            "snapshot_tree": tree,
            "patch_path": str(home / "worker.patch"),
            "patch_sha256": sha(patch),
            "patch_size": len(patch),
            "manifest_path": str(home / "manifest.json"),
            "manifest_file_sha256": sha(b"{}"),
        }

    def sign(self, **fields):
        payload = canonical(self.data)
        signature = {"algorithm": "hmac-sha256", "key_id": "ci", "canonical_payload_sha256": sha(payload)}
        signature["signature"] = hmac.new(SECRET.encode(), payload, "sha256").hexdigest()
        write(
            self.folder,
            {"evidence.json": json.dumps(self.data), "evidence.sig.json": json.dumps(signature | fields)},
        )


@pytest.fixture
def bundle(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    return Foreign(repo, tmp_path / "run" / "attempt-01")


@pytest.fixture
def problems(plane, bundle):
    def check(path=bundle.path, **options):
        result = plane.verify_evidence(path, **(options or {"key_env": "KEY"}))
        assert result.valid == (not result.problems)
        return " ".join(result.problems)

    return check


def test_it_verifies_after_a_move_and_rebuilds_in_a_fresh_clone(bundle, repo, tmp_path):
    git(tmp_path, "clone", "-q", "--no-local", repo, "clone")
    shutil.move(bundle.folder, tmp_path / "moved")
    paths = ("moved/evidence.json", "moved/evidence.sig.json")
    done = cli(tmp_path, "verify-evidence", *paths, "--key-env", "KEY", "--repo", "clone")
    assert done.returncode == 0
    assert [done.json()[key] for key in ("valid", "evidence", "signature", "rebuilt")] == [True, *paths, True]


@pytest.mark.parametrize(
    "name", ["workers/one/worker.patch", "workers/team/two/manifest.json", "result.patch", "../spec.json"]
)
def test_a_bound_file_that_is_altered_or_removed_is_named(bundle, problems, name):
    write(bundle.folder, {name: "[]"})
    assert name.removeprefix("../") in problems()
    write(bundle.folder, {name: None})
    assert "missing" in problems()


def test_a_copy_is_judged_on_its_own_files(bundle, problems, tmp_path):
    copy = shutil.copytree(bundle.folder, tmp_path / "copy")
    write(copy, {"result.patch": None})
    assert "copy/result.patch is missing" in problems(copy / "evidence.json")


def test_altered_evidence_and_a_wrong_key_are_told_apart(bundle, problems, monkeypatch):
    monkeypatch.setenv("OTHER", "another")
    assert "not made by this key" in problems(key_env="OTHER")
    bundle.path.write_text(json.dumps(bundle.data, indent=4), encoding="utf-8-sig")
    assert problems() == ""
    bundle.path.write_text(json.dumps(bundle.data | {"attempt": 2}))
    assert "changed after it was signed" in problems()


def test_a_failed_attempt_is_not_valid_though_it_is_signed(bundle, plane):
    bundle.data |= {"clean": False, "merge": None}
    bundle.sign()
    result = plane.verify_evidence(bundle.path, key_env="KEY")
    assert (result.valid, result.signature_valid, result.problems) == (
        False,
        True,
        ("Attempt 1 of café failed.",),
    )


def test_a_result_that_holds_more_than_the_workers_patches_does_not_rebuild(bundle, problems, repo):
    del bundle.data["workers"]["team/two"]
    bundle.data["merge"]["applied_order"] = ["one"]
    bundle.sign()
    assert problems() == ""
    assert "do not merge into the result: b, f" in problems(key_env="KEY", repo_path=repo)


def test_ed25519_by_another_library_verifies_and_the_file_cannot_choose_the_algorithm(
    bundle, problems, tmp_path
):
    key, pem = Ed25519PrivateKey.generate(), tmp_path / "key.pem"
    public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    pem.write_bytes(b"\xef\xbb\xbf" + public.replace(b"\n", b"\r\n"))
    assert "signed with hmac-sha256" in problems(public_key=pem)
    signed = base64.b64encode(key.sign(canonical(bundle.data))).decode()
    bundle.sign(
        algorithm="ed25519", signature=signed, public_key_sha256=sha(key.public_key().public_bytes_raw())
    )
    assert problems(public_key=pem) == ""
    for wrong in (signed[4:], "é", base64.b64encode(bytes(64)).decode()):
        bundle.sign(algorithm="ed25519", signature=wrong)
        assert "not made by this key" in problems(public_key=pem)


def test_a_key_is_needed_and_is_never_repeated_in_an_error(bundle, plane):
    with pytest.raises(InvalidInput, match="exactly one key"):
        plane.verify_evidence(bundle.path)
    with pytest.raises(InvalidInput, match="not set") as caught:
        plane.verify_evidence(bundle.path, key_env="pasted-secret")
    assert "pasted" not in caught.value.message
