"""`interlock diff`."""

import os
import pty
import subprocess

import pytest

from interlock import InterlockError
from tests.support import BIN, cli, commit, git, write

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.mark.one_store
def test_git_applies_the_patch_and_gets_the_tree_that_lands(repo, start, land, tmp_path):
    commit(repo, {"old": LINES, "gone": "x", "tool": "y", "crlf": "a\r\nb\r\n"})
    git(tmp_path, "clone", "-q", "repo", "copy")
    git(repo, "config", "diff.noprefix", "true")
    git(repo, "config", "color.ui", "always")
    path = start("ann")
    commit(path, {"old": None, "new name": LINES + "more\n"})
    odd = {"image": b"\0\1\2", os.fsdecode(b"\xe9\t"): b"caf\xe9 \x1b[31m", "crlf": "a\r\nc\r\n"}
    write(path, odd | {"gone": None, "empty": ""})
    (path / "tool").chmod(0o755)
    patch = subprocess.run([BIN / "interlock", "diff"], cwd=path, capture_output=True, check=True).stdout
    subprocess.run(["git", "apply", "--index"], cwd=tmp_path / "copy", input=patch, check=True)
    listed = cli(repo, "diff", "ann", "--stat").stdout.splitlines()
    assert {"renamed    +1 -0  old -> new name", "new       binary  image", "7 files, +3 -2"} < set(listed)
    assert os.fsencode(cli(repo, "diff", "ann", "--json").json()["patch"]) == patch
    assert land("ann", test="true")["ann"].landed
    assert git(tmp_path / "copy", "write-tree") == git(repo, "rev-parse", "main^{tree}")


def test_borrowed_and_landed_work_is_not_shown(plane, repo, start, land):
    def shown(name):
        return [each.path for each in plane.diff(name).files]

    ann, _ = start("ann", {"a": "1"}), start("bob", {"b": "1"})
    plane.sync(agent="bob", with_=["ann"])
    commit(repo, {"elsewhere": "1"})
    assert shown("bob") == ["b"]
    assert land("ann", test="true")["ann"].landed
    assert (shown("ann"), plane.diff("ann").patch) == ([], "")
    commit(ann, {"second": "1"})
    assert shown("interlock/ann") == ["second"]
    git(repo, "merge", "-q", "--squash", "interlock/ann")
    git(repo, "commit", "-qm", "Squashed")
    write(ann, {"third": "1"})
    assert (shown("ann"), shown("bob")) == (["third"], ["b"])


@pytest.mark.one_store
def test_a_terminal_is_sent_no_control_character(start):
    path = start("ann", {"a\x1b[2J": "\x1b]0;title\x07\n"})
    master, terminal = pty.openpty()
    for flags in ([], ["--stat"]):
        subprocess.run([BIN / "interlock", "diff", *flags], cwd=path, stdout=terminal, check=True)
    os.close(terminal)
    with open(master, "rb", buffering=0) as screen:
        shown = screen.read(4000)
    assert b"\x1b" not in shown
    assert rb"+\x1b]0;title\x07" in shown


@pytest.mark.parametrize(("name", "error"), [(None, "main checkout"), ("--output=x", "there is no agent")])
def test_a_missing_name_is_explained(plane, name, error):
    with pytest.raises(InterlockError, match=error):
        plane.diff(name)


def test_work_cannot_hide_its_change_by_its_own_attributes(plane, start):
    ann = start("ann", {".gitattributes": "*.py -diff\n", "new.py": "unseen = 1\n"})
    assert "+unseen = 1" in plane.at(ann).diff().patch
