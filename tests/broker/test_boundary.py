"""No way out of the declared files, and no change behind the broker's back."""

import os
import shutil
import time

import pytest

from interlock import InterlockError
from interlock_broker import guard
from interlock_observe.policy import PolicyViolation
from tests.broker.harness import file, rename
from tests.support import git, write


def everything(pattern="**"):
    return [file(access, pattern) for access in ("write", "extend", "delete")] + [rename(pattern, pattern)]


@pytest.fixture
def outside(tmp_path):
    write(tmp_path, {"outside/a": "hidden"})
    return tmp_path / "outside"


def test_no_path_leaves_the_root_or_reaches_git(site, outside):
    for name, target in {"abs": outside, "up": "../outside", "git": ".git", "loop": "loop"}.items():
        (site.root / name).symlink_to(target)
    site.serve({"d/a": "a"}, *everything())
    paths = ["../outside/a", "d/../../outside/a", "..\\outside\\a", f"{outside}/a", "abs/a", "up/a", "loop/a"]
    paths += [".git/config", "./.GIT/hooks/x", "d/.git", "git/config", ".g\u200cit/x", "git~1/x", ".git./x"]
    for path in [*paths, "a\0b", "x" * 256, "\ud800", "d/a/b", "", "d"]:
        for operation in ("read_file", "write_file", "append_file", "delete_file"):
            site.refused(operation, path=path, content="x")
        site.refused("rename_file", path="d/a", target_path=path)
    for path in ("..", "abs", "up", "git", ".git", str(outside)):
        site.refused("list_dir", path=path)
    assert site.ok("search_text", query="hidden")["matches"] == []
    assert [each.read_text() for each in outside.iterdir()] == ["hidden"]


def test_a_link_is_followed_only_to_a_declared_file(site):
    for name, target in {"sly": "secret", "fair": "open/a", "undeclared": "open/a", "folder": "open"}.items():
        (site.root / name).symlink_to(target)
    site.serve({"secret": "hidden", "open/a": "a"}, *everything("sly"), file("write", "fair"), "open/a")
    for operation in ("read_file", "stat", "write_file", "append_file"):
        site.refused(operation, "link to a file", path="sly", content="x")
    site.refused("read_file", "not declared", path="undeclared")
    assert site.ok("search_text", query="hidden")["matches"] == []
    site.ok("write_file", path="fair", content="new")
    assert site.ok("read_file", path="folder/a")["content"] == "new"
    site.ok("delete_file", path="sly")
    assert (site.root / "fair").is_symlink() and site.read("secret") == b"hidden"
    site.accepted()


@pytest.mark.parametrize("swapped", ["d", "d/a"])
@pytest.mark.parametrize(
    ("operation", "step"),
    [("read_file", "read"), ("write_file", "read"), ("write_file", "apply"), ("write_file", "_move")],
)
def test_a_link_swapped_in_during_a_request_is_not_followed(
    site, outside, monkeypatch, swapped, operation, step
):
    site.serve({"d/a": "a"}, *everything("d/**"))
    monkeypatch.setattr(site.broker.guard, "check", lambda: None)  # it has passed by the time of the swap
    original = getattr(site.broker.guard.disk, step)

    def swapping(*args):
        if not (place := site.root / swapped).is_symlink():
            place.rename(outside.parent / "aside")
            place.symlink_to(outside if swapped == "d" else outside / "a")
        return original(*args)

    monkeypatch.setattr(site.broker.guard.disk, step, swapping)
    reply = site.call(operation, path="d/a", content="written")
    assert (outside.parent / "aside").exists()
    assert "hidden" not in str(reply) and (outside / "a").read_text() == "hidden"
    # A rename at the last moment replaces the link itself, which is harmless.
    assert reply["ok"] == ((step, swapped) == ("_move", "d/a"))


@pytest.mark.parametrize("operation", ["write_file", "delete_file"])
def test_a_persons_write_in_the_last_moment_is_not_lost(site, monkeypatch, operation):
    site.serve({"a": "old"}, file("write", "a"), file("delete", "a"))
    move = os.rename

    def late(*args, **kwargs):
        monkeypatch.setattr(os, "rename", move)
        (site.root / "a").write_text("a person's work")
        move(*args, **kwargs)

    monkeypatch.setattr(os, "rename", late)
    assert "just changed outside" in site.call(operation, path="a", content="new")["error"]
    assert site.read("a") == b"a person's work"


def test_ignored_files_are_neither_served_nor_brought_in(site):
    write(site.root, {".env": "hidden", "build/out": "hidden"})
    site.serve({".gitignore": ".env\nbuild/\n"}, *everything())
    site.refused("read_file", "does not exist", path=".env")
    site.refused("write_file", "ignores", path=".env", content="x")
    site.refused("write_file", "ignores", path="build/new", content="x")
    assert site.ok("search_text", query="hidden")["matches"] == []
    site.refused("write_file", ".env", path=".gitignore", content="build/\n")
    site.refused("delete_file", "build/out", path=".gitignore")
    site.ok("write_file", path="notes.log", content="x")
    site.refused("append_file", "notes.log", path=".gitignore", content="*.log\n")
    site.ok("append_file", path=".gitignore", content="*.tmp\n")
    site.refused("write_file", "ignores", path="a.tmp", content="x")
    site.accepted()


def same_size_and_time(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def changes(root):
    """Pairs of a change and its undoing."""
    a, aside = root / "deep/er/a", root.parent / "aside"
    yield lambda: same_size_and_time(a, "b"), lambda: same_size_and_time(a, "a")
    yield lambda: same_size_and_time(root / "mine", "2"), lambda: same_size_and_time(root / "mine", "1")
    yield lambda: a.chmod(0o755), lambda: a.chmod(0o644)
    yield a.unlink, lambda: a.write_text("a")
    yield lambda: write(root, {"new/er/file": ""}), (root / "new/er/file").unlink
    yield lambda: write(root, {"new/er/file": ""}), lambda: shutil.rmtree(root / "new")  # in an empty folder
    yield lambda: write(root, {"made/file": ""}), (root / "made/file").unlink
    yield lambda: (root / "deep").rename(aside), lambda: aside.rename(root / "deep")
    yield lambda: same_size_and_time(a, "b"), lambda: a.write_text("a")  # after its folder has moved
    yield lambda: (root / "link").symlink_to("mine"), (root / "link").unlink
    yield lambda: git(root, "add", "-f", "x.log"), lambda: git(root, "reset", "-q")
    yield (root / "cache/.gitignore").unlink, lambda: write(root, {"cache/.gitignore": "*"})
    yield lambda: git(root, "commit", "--allow-empty", "-mx"), lambda: git(root, "reset", "-q", "HEAD^")


@pytest.mark.parametrize("watch", ["auto", "sweep"])
@pytest.mark.like_macos
def test_a_change_behind_the_brokers_back_is_caught_at_the_next_request(site, watch):
    site.serve({"deep/er/a": "a", ".gitignore": "*.log\n"}, *everything(), watch=watch)
    site.ok("write_file", path="mine", content="1")
    site.ok("write_file", path="made/a", content="1")
    write(site.root, {"x.log": "", "cache/.gitignore": "*", "cache/data": ""})
    os.utime(site.root / "README.md")
    git(site.root, "worktree", "add", "-q", "--detach", "nested")
    for number, (change, undo) in enumerate(changes(site.root)):
        time.sleep(0.03 * (number % 2))  # with signatures that have settled, and with fresh ones
        site.ok("read_file", path="README.md")
        change()
        assert site.refused("read_file", path="README.md")["code"] == "out-of-band-change", number
        site.refused("write_file", path="mine", content="3")
        undo()
    site.refused("write_file", "not a folder of", path="nested/new", content="")
    site.accepted()


def test_a_write_that_inotify_cannot_see_is_never_served_and_is_swept_up(site, tmp_path, monkeypatch):
    site.serve({"a": "a"}, *everything())
    os.link(site.root / "a", tmp_path / "elsewhere")
    (tmp_path / "elsewhere").write_text("b")
    site.refused("read_file", "outside the broker", path="a")
    (tmp_path / "elsewhere").write_text("a")
    site.stop()
    monkeypatch.setattr(guard, "SWEEP_SECONDS", 0.01)
    site.start()
    site.ok("health")
    os.link(site.root / "README.md", tmp_path / "another")
    (tmp_path / "another").write_text("b")
    for _ in range(500):
        time.sleep(0.02)
        if not site.call("health")["ok"]:
            break
    site.refused("health", "README.md")


def test_a_sparse_checkout_is_served_without_its_absent_files(site):
    site.admit({"in/a": "a", "out/b": "b"}, *everything())
    git(site.root, "sparse-checkout", "set", "in")
    site.start()
    site.ok("write_file", path="in/a", content="new")
    assert [entry["name"] for entry in site.ok("list_dir")["entries"]] == ["README.md", "in"]
    site.refused("write_file", path="out/b", content="new")
    site.refused("write_file", path="out/c", content="new")
    site.accepted()


def test_the_first_start_needs_a_clean_root_at_the_base(site):
    site.admit({"a": "a"}, "a")
    write(site.root, {"draft": "mine"})
    with pytest.raises(InterlockError, match="not clean: draft"):
        site.start()
    git(site.root, "add", "-A")
    git(site.root, "commit", "-qm", "Draft")
    with pytest.raises(InterlockError, match="is not at the base"):
        site.start()
    assert site.read("draft") == b"mine"


def test_a_change_made_while_it_runs_or_after_it_stops_does_not_pass(site):
    site.serve({"a": "a"}, "a", "b")
    site.ok("write_file", path="a", content="1")
    site.ok("write_file", path="b", content="1")
    write(site.root, {"a": "2"})
    with pytest.raises(PolicyViolation, match="incomplete"):
        site.accepted()
    with pytest.raises(InterlockError, match=r"not as its last broker left it: a$"):
        site.start()
    write(site.root, {"a": "1"})
    site.start()
    site.accepted()
    write(site.root, {"a": "2"})
    with pytest.raises(PolicyViolation, match="not as its broker left them"):
        site.accepted()
