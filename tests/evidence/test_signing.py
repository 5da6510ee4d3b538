"""Keys, and the evidence that our own runs sign."""

import base64
import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from interlock import load
from interlock.errors import InvalidInput
from interlock_land.integrate import RunSpec
from interlock_land.signing import Signer
from tests.support import commit, git, intent, op, write


@pytest.fixture
def pair(plane, monkeypatch):
    made = plane.keygen()
    monkeypatch.setenv("KEY", Path(made.private_key).read_text())
    return made


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " ", "\\n"])
def test_keys_and_signatures_are_standard_however_the_key_was_pasted(pair, monkeypatch, line_end):
    private, public = Path(pair.private_key), Path(pair.public_key)
    assert private.stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv("KEY", private.read_text().replace("\n", line_end))
    signed = base64.b64decode(Signer.from_env("KEY", "ed25519").sign(b"payload").signature)
    load_pem_public_key(public.read_bytes()).verify(signed, b"payload")
    assert load_pem_private_key(private.read_bytes(), None).sign(b"payload") == signed


def test_keygen_neither_overwrites_nor_leaves_a_key_where_it_would_land(pair, plane, repo):
    before = Path(pair.private_key).read_text()
    with pytest.raises(InvalidInput, match="already exists"):
        plane.keygen()
    assert Path(pair.private_key).read_text() == before
    with pytest.raises(InvalidInput, match="committed or landed"):
        plane.keygen(Path("key.pem"))
    write(repo, {".gitignore": "key.pem\n"})
    assert plane.keygen(Path("key.pem")).public_key == str(repo / "key.pub.pem")


def test_the_wrong_kind_of_key_is_refused_before_signing(pair, monkeypatch):
    with pytest.raises(InvalidInput, match="PEM key"):
        Signer.from_env("KEY")
    monkeypatch.setenv("KEY", pair.private_key)
    with pytest.raises(InvalidInput, match="does not hold"):
        Signer.from_env("KEY", "ed25519")


def test_a_structurally_merged_landing_rebuilds_in_a_clone(pair, plane, repo, tmp_path):
    settings = '[land]\nsigning_key_env = "KEY"\nsigning_method = "ed25519"\n'
    source = "def f(a%s):\n    return a\n"
    commit(repo, {".interlock.toml": settings, "m.py": source % ""})
    for name in ("x", "y"):
        git(repo, "switch", "-qc", name, "main")
        commit(repo, {"m.py": source % f", {name}=1"})
    git(repo, "switch", "-q", "main")
    with plane.open(repo=repo) as configured:
        configured.land(["x", "y"], test="env", allow=["untested-merge"])
    (path,) = (repo / ".git").rglob("evidence.json")
    git(tmp_path, "clone", "-q", "--no-local", "--single-branch", repo, "clone")
    result = plane.verify_evidence(path, public_key=Path(pair.public_key), repo_path=tmp_path / "clone")
    assert (result.problems, result.rebuilt, result.tests) == ((), True, "passed")
    assert json.loads(path.read_text())["merge"]["steps"][1]["trials"]
    body = Path(pair.private_key).read_bytes().split(b"\n")[1]
    assert not [file for file in (repo / ".git").rglob("*") if file.is_file() and body in file.read_bytes()]


def test_a_run_with_a_consumer_on_top_of_its_producer_rebuilds_in_a_clone(plane, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "shared secret")
    base = git(repo, "rev-parse", "HEAD")
    plane.admit(intent("p", "p.txt", base=base))
    plane.admit(intent("c", "c.txt", op("read", "file", "p.txt"), base=base, dependencies=["p"]))
    for name, start in (("p", "main"), ("c", "p")):
        git(repo, "worktree", "add", "-qb", name, tmp_path / name, start)
        commit(tmp_path / name, {f"{name}.txt": name})
    workers = [{"intent_id": name, "repo_path": f"../{name}"} for name in "pc"]
    spec = {"run_id": "r", "base_repo": ".", "base_revision": base, "workers": workers}
    path = Path(plane.integrate(load(spec | {"evidence_signing_key_env": "KEY"}, RunSpec)).evidence_path)
    git(tmp_path, "clone", "-q", "--no-local", "--single-branch", repo, "clone")
    result = plane.verify_evidence(path, key_env="KEY", repo_path=tmp_path / "clone")
    assert (result.problems, result.rebuilt, result.tests, result.files_checked) == ((), True, "not_run", 5)
    provenance = json.loads(path.read_text())["provenance"]
    assert {len(value) for key, value in provenance.items() if key.endswith("sha256")} == {64}
    assert plane.verify_evidence(path, unsigned=True).signature_valid is None
