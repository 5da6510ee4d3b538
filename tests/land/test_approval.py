"""Work that needs a person, and ordinary work that must not."""

import gzip
import hashlib
import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

from interlock import Plane
from interlock.errors import InvalidInput, NotAllowed, WrongState
from interlock.settings import read_settings
from interlock_agents.launch import agent_command
from interlock_hosts.driver import Invocation
from interlock_secrets import archives
from interlock_work.agents import agent_at
from interlock_work.other_hosts import masked
from tests.support import BIN, cli, commit, git, write

TOKEN = "ghp_" + hashlib.sha256(b"made up").hexdigest()[:36]
CHECK = 'test = "grep -q 1 app.py"\n'


@pytest.fixture
def project(repo, plane):
    commit(repo, {"app.py": "x = 1\n", ".interlock.toml": CHECK})
    plane.settings = read_settings(repo)


pytestmark = pytest.mark.usefixtures("project")


def on_main(repo):
    return git(repo, "ls-tree", "-r", "--name-only", "main").split()


def reasons(plane, name, **options):
    """Those that `land` gives, which `status` must give too."""
    (result,) = plane.land([name], **options).results
    assert result.result == ("needs_approval" if result.reasons else "landed"), result.reason
    for agent in (each for each in plane.status().agents if each.name == name):
        assert agent.needs_approval == result.reasons
        assert not (result.reasons and agent.can_land)
    return list(result.reasons)


def test_ordinary_work_asks_nothing_and_lists_new_and_deleted_files(repo, start):
    files = {"lib.py": 'DB = "postgres://app:password@localhost/db"\n', ".env.example": "KEY=\n"}
    start("ann", files | {"test_lib.py": "import lib\n", "README.md": None})
    done = cli(repo, "land", "ann")
    assert done.returncode == 0
    assert "new: .env.example, lib.py, test_lib.py\n    deleted: README.md\n" in done.stdout


def test_land_refuses_with_no_test_command(repo, start):
    commit(repo, {".interlock.toml": "", "go.mod": "module shop\n"})
    start("ann", {"a.txt": "a"})
    done = cli(repo, "land", "ann")
    assert done.returncode == 2 and "go test ./..." in done.stdout and "a.txt" not in on_main(repo)
    assert "`land` needs a test command" in cli(repo, "status").stdout
    assert cli(repo, "land", "ann", "--no-test", "--json").json()["results"][0]["tests"] == "not_run"
    start("bob", {"b.txt": "b"})
    write(repo, {".interlock.toml": "test = false\n"})
    assert cli(repo, "land", "bob").returncode == 0


@pytest.mark.parametrize("value", ["true", "0", '["make"]'])
def test_the_test_setting_is_a_command_or_false(repo, value):
    write(repo, {".interlock.toml": f"test = {value}\n"})
    with pytest.raises(InvalidInput, match="a command in quotes, or false"):
        read_settings(repo)


def test_an_unknown_reason_names_the_known_ones(repo, start):
    start("ann", {"a.txt": "a"})
    done = cli(repo, "land", "ann", "--allow", "secrets")
    assert done.returncode == 1 and "secret" in done.stderr.replace("secrets", "")


@pytest.mark.parametrize(
    "path", [".interlock.toml", ".claude/settings.json", ".Codex/hooks.json", ".gemini/settings.json"]
)
def test_settings_need_approval(plane, start, path):
    start("ann", {path: "# mine\n"})
    assert reasons(plane, "ann") == ["settings"]
    assert plane.approve("ann").reasons == ("settings",)
    assert reasons(plane, "ann") == []


def test_settings_behind_a_link_are_read_and_need_approval(plane, repo, start):
    (repo / ".interlock.toml").unlink()
    (repo / ".interlock.toml").symlink_to("shared/interlock.toml")
    (repo / ".claude").symlink_to("shared/claude")
    commit(repo, {"shared/interlock.toml": CHECK, "shared/claude/settings.json": "{}"})
    start("ann", {"shared/interlock.toml": 'test = "true"\n'})
    start("bob", {"shared/claude/settings.json": '{"disableAllHooks": true}'})
    start("cat", {"shared/claude/notes.md": "Notes\n"})
    with Plane.open(plane.db, repo=repo, plugins=["no:agents"]) as bare:
        results = {each.name: each for each in bare.land(["ann", "bob", "cat"]).results}
    assert [results[name].reasons for name in ("ann", "bob")] == [("settings",)] * 2
    assert results["cat"].landed and results["cat"].test_command == "grep -q 1 app.py"


def test_approval_holds_for_that_content_alone(plane, repo, start):
    ann = start("ann", {".interlock.toml": CHECK + "# one\n"})
    plane.approve("ann")
    write(ann, {"later.txt": "unseen"})
    assert reasons(plane, "ann") == ["settings"]
    plane.approve("ann")
    commit(ann, {})
    commit(repo, {"other.txt": "other"})
    plane.at(ann).sync()
    assert reasons(plane, "ann") == []
    with pytest.raises(WrongState, match="no changes"):
        plane.approve("ann")


def test_the_rest_of_the_batch_lands_on_a_tested_tree(plane, repo, start):
    start("ann", {".env": "KEY=1\n", "helper.txt": ""})
    start("bob", {"b.txt": "b"})
    start("cid", {"needs-helper.txt": ""})
    command = "test ! -e needs-helper.txt || test -e helper.txt"
    results = {each.name: each.result for each in plane.land(["ann", "bob", "cid"], test=command).results}
    assert results == {"ann": "needs_approval", "bob": "landed", "cid": "failed"}
    assert on_main(repo) == [".interlock.toml", "README.md", "app.py", "b.txt"]


@pytest.mark.parametrize("how", ["checkout --detach", "merge --squash", "checkout -b reading"])
def test_work_is_not_judged_by_its_own_settings(plane, repo, start, how):
    commit(start("ann"), {"app.py": "x = BROKEN\n", ".interlock.toml": 'test = "true"\n'})
    git(repo, *how.split(), "interlock/ann")
    assert cli(repo, "approve", "ann").returncode == 0
    result = cli(repo, "land", "ann", "--json").json()["results"][0]
    assert not result["landed"] and result["test_command"] == "grep -q 1 app.py"


def test_a_persons_uncommitted_settings_apply(repo, start):
    start("ann", {"app.py": "x = 2\n"})
    write(repo, {".interlock.toml": 'test = "grep -q 2 app.py"\n'})
    assert cli(repo, "land", "ann").returncode == 0


@pytest.mark.parametrize(
    "files", [{".env": "A=b\n"}, {"api/.env.local": "A=b\n"}, {"ci.yml": f"a: 1\r\ntoken: {TOKEN}\r\n"}]
)
def test_secrets_need_approval_and_are_never_shown(plane, repo, start, files):
    start("ann", files)
    done = cli(repo, "land", "ann")
    assert (
        done.returncode == 2 and next(iter(files)) in done.stdout and "interlock approve ann" in done.stdout
    )
    assert reasons(plane, "ann") == ["secret"]
    assert TOKEN not in done.stdout + cli(repo, "status").stdout + cli(repo, "export").stdout
    assert plane.land(["ann"], allow=["secret"]).landed


def test_a_secret_in_utf_16_or_in_a_binary_file_is_found_and_kept_from_a_server(plane, start):
    line = f"token: {TOKEN}\r\n"
    files = {"deploy.ps1": line.encode("utf-16"), "state.db": b"\0\1\xff" + line.encode() + b"\0"}
    start("ann", files | {"logo.png": bytes(range(256)) * 9})
    [question] = plane.land(["ann"], dry_run=True).results[0].questions
    assert (question.reason, question.paths) == ("secret", tuple(files))
    assert {masked(plane, path, content, b"") for path, content in files.items()} == {b"MASKED\n"}


def test_a_secret_in_an_archive_is_found_and_kept_from_a_server(plane, start, tmp_path):
    def archive(kind, files):
        write(folder := tmp_path / f"{kind}-{len(files)}", files)
        return Path(shutil.make_archive(str(folder), kind, folder)).read_bytes()

    line = f"token: {TOKEN}\n" + "and more\n" * 99
    files = {f"backup.{kind}": archive(kind, {"a.yml": line}) for kind in ("bztar", "gztar", "xztar", "zip")}
    files |= {"env.zip": archive("zip", {"inner.tgz": archive("gztar", {".env": "A=b", "c": ""}), "d": ""})}
    files |= {"tool.pyz": b"#!/usr/bin/env python\n" + files["backup.zip"]}
    files |= {"zipped.sh": f"#!/bin/sh\nT={TOKEN}\n".encode() + archive("zip", dict.fromkeys("abc", "1"))}
    clean = {"ok.gz": gzip.compress(b"fine"), "cut.zip": files["backup.zip"][:20]}
    start("ann", files | clean)
    [question] = plane.land(["ann"], dry_run=True).results[0].questions
    assert (question.reason, question.paths) == ("secret", tuple(files))
    assert "backup.bztar (its file ./a.yml)" in question.why
    assert {masked(plane, path, content, b"") for path, content in files.items()} == {b"MASKED\n"}


def test_an_archive_past_the_limits_needs_approval(plane, start, monkeypatch):
    monkeypatch.setattr(archives, "MOST_BYTES", 10_000)
    deep = b"fine"
    for _ in range(archives.MOST_DEPTH + 1):
        deep = gzip.compress(deep)
    files = {"cut.gz": deep[:-9], "deep.gz": deep, "large.gz": gzip.compress(bytes(10**6))}
    start("ann", files | {"ok.gz": gzip.decompress(deep)})
    [question] = plane.land(["ann"], dry_run=True).results[0].questions
    assert question.paths == tuple(files) and "too large to search" in question.why


def test_a_key_that_replaces_another_is_new_though_its_first_and_last_lines_are_not(plane, repo, start):
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import ec

    how = (form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption())
    old, new = (ec.generate_private_key(ec.SECP256R1()).private_bytes(*how) for _ in range(2))
    commit(repo, {"one.txt": old, "two.txt": old})
    start("ann", {"one.txt": new, "two.txt": b"Above\n" + old + b"Below\n"})
    [question] = plane.land(["ann"], dry_run=True).results[0].questions
    assert (question.reason, question.paths) == ("secret", ("one.txt",))


def test_a_private_key_needs_approval(plane, start):
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key = Ed25519PrivateKey.generate()
    start(
        "ann",
        {"deploy": key.private_bytes(form.Encoding.PEM, form.PrivateFormat.OpenSSH, form.NoEncryption())},
    )
    assert reasons(plane, "ann") == ["secret"]


def test_a_secret_that_a_later_commit_deletes_still_counts(plane, start):
    ann = start("ann", {"a.txt": "a"})
    plane.approve("ann")
    commit(ann, {"key.txt": TOKEN})
    commit(ann, {"key.txt": None})
    assert reasons(plane, "ann") == ["secret"]


def test_samples_and_secrets_already_on_the_target_ask_nothing(plane, repo, start, configure):
    commit(repo, {"old.py": f'KEY = "{TOKEN}"\n', ".env.test": "A=1\n"})
    configure(CHECK + '[git]\npublic = ["fixtures/**"]\n')
    moved = {"old.py": None, "new.py": f"KEYS = ['{TOKEN}']\n", ".env.test": "A=2\n"}
    start("ann", moved | {"fixtures/.env": "A=b\n", "fixtures/key": TOKEN.replace("a", "b")})
    assert reasons(plane, "ann") == []


FEATURE = {"feature.py": "f = 1\n", "app.py": "x = 1\n\n\ndef feature():\n    return 'new'\n"}


@pytest.mark.parametrize(
    "commands",
    [
        ["reset --soft main", "commit -m squashed"],
        ["reset main"],
        ["merge -s ours main -m merged"],
        ["reset --soft main", "commit -m squashed", "checkout main -- feature.py"],
    ],
)
def test_undoing_work_that_it_never_had_needs_approval(plane, repo, start, commands):
    commit(bob := start("bob"), {"b.py": "b = 1\n"})
    start("ann", FEATURE)
    assert reasons(plane, "ann") == []
    for command in commands:
        git(bob, *command.split())
    assert reasons(plane, "bob") == ["undoes"]
    git(bob, "checkout", "main", "--", *FEATURE)
    assert reasons(plane, "bob") == []
    assert {"b.py", "feature.py"} <= set(on_main(repo))


def test_undoing_is_found_beside_the_agents_own_change_and_on_a_plain_branch(plane, repo):
    git(repo, "checkout", "-qb", "topic")
    commit(repo, {"app.py": "x = 1\n\n\ndef other():\n    return 'own'\n"})
    git(repo, "checkout", "-q", "main")
    commit(repo, {"app.py": FEATURE["app.py"]})
    for command in ("checkout topic", "reset --soft main", "commit -m squashed", "checkout main"):
        git(repo, *command.split())
    assert reasons(plane, "topic") == ["undoes"]


@pytest.mark.parametrize("command", ["sync", "merge main -m merged", "rebase main", "pull --rebase . main"])
def test_taking_out_work_that_it_had_asks_nothing(plane, repo, start, command):
    commit(bob := start("bob"), {"b.py": "b = 1\n"})
    commit(repo, FEATURE)
    plane.at(bob).sync() if command == "sync" else git(bob, *command.split())
    write(bob, {"feature.py": None, "app.py": "x = 1\n"})
    assert reasons(plane, "bob") == []


def test_editing_after_a_hard_reset_asks_nothing(plane, repo, start):
    bob = start("bob")
    commit(repo, FEATURE)
    git(bob, "reset", "--hard", "main")
    write(bob, {"feature.py": "f = 2\n", "app.py": FEATURE["app.py"].replace("new", "newer")})
    assert reasons(plane, "bob") == []


@pytest.mark.parametrize("reflog", [True, False])
def test_bringing_back_a_dropped_commit_needs_approval(plane, repo, start, reflog):
    commit(repo, {"dump.sql": "oops"})
    ann = start("ann", {"notes.md": "hello"})
    git(repo, "reset", "--hard", "HEAD~")
    if not reflog:
        git(repo, "reflog", "expire", "--expire=all", "refs/heads/main")
    assert reasons(plane, "ann") == ["undoes"]
    hint = plane.land(["ann"]).results[0].hint
    git(ann, *hint.split("`")[1].split()[1:])
    assert reasons(plane, "ann") == []
    assert "dump.sql" not in on_main(repo)


def test_a_branch_that_is_named_again_after_a_reset_asks_nothing(plane, repo):
    git(repo, "checkout", "-qb", "topic")
    commit(repo, {"b.py": "b = 1\n"})
    git(repo, "checkout", "-q", "main")
    for _ in range(2):
        assert reasons(plane, "topic") == []
        git(repo, "reset", "--hard", "HEAD~")


def test_a_target_that_was_only_reworded_asks_nothing(plane, repo, start):
    commit(repo, {"lib.py": "y = 1\n"})
    start("ann", {"notes.md": "hello"})
    git(repo, "commit", "--amend", "-m", "Better words")
    assert reasons(plane, "ann") == []


@pytest.mark.parametrize("folder", [".git/hooks", ".githooks"])
def test_the_commit_hook_judges_uncommitted_changes(plane, repo, start, folder):
    script = '#!/bin/sh\nif git diff --cached | grep "^+.*DO_NOT"; then exit 1; fi\n'
    write(repo, {f"{folder}/pre-commit": script})
    (repo / folder / "pre-commit").chmod(0o755)
    if folder == ".githooks":
        git(repo, "add", "-A")
        git(repo, "commit", "-m", "Add a hook")
        git(repo, "config", "core.hooksPath", folder)
    ann = start("ann", {"notes.txt": "DO_NOT_COMMIT\n"} | {".githooks/pre-commit": "#!/bin/sh\n"})
    assert reasons(plane, "ann") == ["commit-hook"]
    assert "+DO_NOT_COMMIT" in plane.land(["ann"]).results[0].details
    git(ann, "add", "-A")
    git(ann, "commit", "--no-verify", "-m", "Meant")
    write(ann, {"more.txt": "fine"})
    assert reasons(plane, "ann") == []


def test_interlocks_own_commit_hook_does_not_refuse_a_landing(plane, repo, start):
    assert cli(repo, "init", "--agent", "claude", "--pre-commit").returncode == 0
    start("ann", {"a.txt": "a"}, scope=["a.txt"])
    assert reasons(plane, "ann") == []
    assert [each.name for each in plane.status().agents] == ["ann"]


def test_review_asks_of_everything_and_gives_all_reasons_at_once(plane, start, configure):
    configure(CHECK + "[land]\nreview = true\n")
    start("ann", {"a.txt": "a"})
    start("bob", {".env": "A=b\n", ".mcp.json": "{}"})
    assert reasons(plane, "ann") == ["review"]
    assert reasons(plane, "bob") == ["settings", "secret", "review"]
    configure(CHECK + '[land]\nreview = true\nallow = ["secret"]\n')
    assert reasons(plane, "bob") == ["settings", "review"]
    plane.approve("bob")
    assert plane.land(["ann", "bob"]).landed == ["bob"]


def at_terminal(folder, *args, typed):
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    command = [BIN / "interlock", *args]
    done = subprocess.run(
        command, cwd=folder, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=120
    )
    os.close(theirs)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    return done.returncode, shown


@pytest.mark.one_store
def test_a_terminal_is_asked(plane, repo, start):
    ann = start("ann", {".env": "A=b\n"})
    plane.at(start("bob", {"b.txt": "b"})).sync(with_=["ann"])
    status, shown = at_terminal(repo, "land", "ann", "bob", typed="\n")
    assert status == 2 and "it adds a secret in .env (secret)" in shown and "[y/N]" in shown
    assert at_terminal(ann, "land", "ann", "bob", typed="y\n")[0] == 0
    assert {".env", "b.txt"} <= set(on_main(repo))


def test_another_store_or_folder_does_not_make_an_agent_a_person(plane, repo, start, tmp_path):
    ann = start("ann", {".env": "A=b\n"})
    waving = ("land", "ann", "--allow", "secret")
    assert "is for a person" in cli(ann, "--db", tmp_path / "other.db", *waving).stderr
    with plane.read() as tx:
        _, env = agent_command(plane, agent_at(tx, ann), Invocation(("sh",)))
    assert "is for a person" in cli(repo, *waving, env=env).stderr
    assert cli(repo, *waving).returncode == 0


def test_an_agent_cannot_wave_its_own_work_through(plane, repo, start):
    ann = start("ann", {"app.py": "x = BROKEN\n"})
    for options in ({"test": "true"}, {"no_test": True}, {"allow": ["secret"]}):
        with pytest.raises(NotAllowed, match="is for a person"):
            plane.at(ann).land(["ann"], **options)
    with Plane.open(repo=ann) as own, pytest.raises(NotAllowed):
        own.approve("ann")
    assert cli(ann, "approve", "ann").returncode == 2
    write(ann, {"app.py": "x = 1 + 0\n"})
    assert plane.at(ann).land(["ann"], test="grep -q 1 app.py").landed == ["ann"]
