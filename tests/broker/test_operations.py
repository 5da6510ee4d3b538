"""Each operation, and the exact capability that it needs."""

import base64
import hashlib

import pytest

from interlock_broker.options import Command
from interlock_git.repo import open_repo
from interlock_git.scratch import scratch
from interlock_observe.journal import OPERATIONS
from tests.broker.harness import file, rename
from tests.sandbox.backends import needs_bubblewrap
from tests.support import git, write

LINES = "one\ntwo\nthree\n"


def test_reading_shows_only_what_is_declared(site):
    files = {
        "src/a.py": LINES,
        "src/secret.py": "two\n",
        "docs/b.md": "two\r\n",
        "other/c": "two",
        "src/e": "",
    }
    later = file("write", "docs/**", commitment="contingent")
    site.serve(files, file("read", "src/a.py"), file("read", "src/e"), later)
    reply = site.ok("read_file", path="./src//a.py", start_line=2, end_line=9)
    assert (reply["path"], reply["content"], reply["line_count"]) == ("src/a.py", "two\nthree\n", 3)
    assert reply["sha256"] == hashlib.sha256(LINES.encode()).hexdigest()
    assert site.ok("read_file", path="src\\e")["content"] == ""
    assert [(e["name"], e["type"]) for e in site.ok("list_dir")["entries"]] == [
        ("docs", "dir"),
        ("src", "dir"),
    ]
    assert [entry["path"] for entry in site.ok("list_dir", path="src/")["entries"]] == ["src/a.py", "src/e"]
    assert site.ok("search_text", query="two")["matches"] == [
        {"path": "docs/b.md", "line": 1, "text": "two"},
        {"path": "src/a.py", "line": 2, "text": "two"},
    ]
    assert len(site.ok("search_text", query="t", max_results=2)["matches"]) == 2
    assert (site.ok("stat", path="src/a.py")["size"], site.ok("stat", path="src")["type"]) == (14, "dir")
    site.refused("read_file", "3 lines", path="src/a.py", start_line=4)
    for operation in ("read_file", "stat"):
        # The same answer either way, so that it does not tell which undeclared files exist.
        site.refused(operation, "not declared", path="src/secret.py")
        site.refused(operation, "not declared", path="src/absent.py")
    site.refused("list_dir", "declared", path="other")
    assert {access.resource.identifier for access in site.accepted().accesses} == {
        *(".", "src", "src/a.py", "src/e", "docs/b.md")
    }


REQUESTS = {
    "write_file": {"content": "new\n"},
    "replace_lines": {"start_line": 1, "end_line": 1, "content": "new\n"},
    "append_file": {"content": "new\n"},
    "delete_file": {},
    "rename_file": {"target_path": "moved"},
}
PERMITS = {
    "read": [],
    "write": ["write_file", "replace_lines"],
    "document": ["write_file", "replace_lines"],
    "test": ["write_file", "replace_lines"],
    "extend": ["append_file"],
    "delete": ["delete_file"],
    "rename": ["rename_file"],
}


def test_each_access_permits_its_own_operations_and_no_other(site):
    operations = [rename(name, "moved") if name == "rename" else file(name, name) for name in PERMITS]
    site.serve(dict.fromkeys(PERMITS, LINES), *operations)
    for path, permitted in PERMITS.items():
        for operation in REQUESTS.keys() - permitted:
            site.refused(operation, "the intent has no", path=path, **REQUESTS[operation])
        for operation in permitted:
            site.ok(operation, path=path, **REQUESTS[operation])
    assert (site.read("write"), site.read("extend")) == (b"new\n", LINES.encode() + b"new\n")
    assert site.read("moved") == LINES.encode()
    assert not (site.root / "delete").exists() and not (site.root / "rename").exists()
    site.accepted()


def test_a_rename_goes_only_to_its_declared_and_free_destination(site):
    site.serve(
        {"old/a": "a", "b": "b", "c": "c"},
        rename("old/a", "new/deep/a"),
        rename("b", "c"),
        file("write", "d"),
    )
    site.refused("rename_file", "no rename", path="old/a", target_path="d")
    site.refused("rename_file", "exists", path="b", target_path="c")
    site.ok("rename_file", path="old/a", target_path="new/deep/a")
    assert not (site.root / "old").exists()
    site.refused("write_file", "no write", path="new/deep/a", content="changed")
    site.refused("rename_file", "no rename", path="new/deep/a", target_path="new/deep/a/b")
    site.accepted()


def test_the_operators_limits_hold(site):
    limits = {"allow_delete": False, "max_read_bytes": 10, "max_write_bytes": 5}
    site.serve({"a": LINES, "b": "two"}, file("write", "*"), file("delete", "*"), **limits)
    site.refused("delete_file", "deletes nothing", path="a")
    site.refused("read_file", "larger than 10", path="a")
    site.refused("write_file", "larger than 5", path="a", content="123456")
    assert [match["path"] for match in site.ok("search_text", query="two")["matches"]] == ["b"]


def test_bytes_and_modes_survive_an_edit(site):
    odd = b"\xef\xbb\xbfone\r\ncaf\xe9 \x0c still\r two\r\nthree"
    write(site.root, {"run.sh": odd, "private": "x"})
    (site.root / "run.sh").chmod(0o755)
    (site.root / "private").chmod(0o600)
    site.serve({".github/ci.yml": "a", "café.py": "a"}, file("write", "**"))
    line = site.ok("read_file", path="run.sh", start_line=2, end_line=2)["content"]
    reply = site.ok(
        "replace_lines", path="run.sh", start_line=2, end_line=2, content=line.replace("two", "2")
    )
    assert (site.read("run.sh"), reply["file_mode"]) == (odd.replace(b"two", b"2"), "0755")
    assert site.ok("write_file", path="private", content="x")["file_mode"] == "0600"  # the same content
    assert (site.root / "private").stat().st_mode & 0o777 == 0o600
    for path in (".github/ci.yml", "café.py", "new/[id]/a b.ts", "-rf", "new.d", "new-d"):
        assert site.ok("write_file", path=path, content="é")["file_mode"] == "0644"
        assert site.read(path) == "é".encode()
    packed = base64.b64encode(b"\0\xff\n").decode()
    site.ok("write_file", path="logo.png", content=packed, encoding="base64")
    site.refused("read_file", "not text", path="logo.png")
    assert site.ok("read_file", path="logo.png", encoding="base64")["content"] == packed
    site.refused("replace_lines", "3 lines", path="run.sh", start_line=3, end_line=4)
    site.accepted()


@pytest.mark.parametrize(
    ("attributes", "config"),
    [
        ("* text=auto\n", []),
        ("*.txt eol=crlf\n", []),
        ("", ["core.autocrlf", "true"]),
        ("*.txt filter=upper\n", ["filter.upper.clean", "tr a-z A-Z"]),
        ("", ["core.fileMode", "false"]),
    ],
)
def test_the_chain_ends_at_the_tree_that_git_makes_after_its_filters(site, attributes, config):
    write(site.root, {"committed.crlf": "A\r\nB\r\n"})
    git(site.root, "add", "-A")
    git(site.root, "update-index", "--chmod=+x", "committed.crlf")
    (site.root / "committed.crlf").chmod(0o644 if "core.fileMode" in config else 0o755)
    if config:
        git(site.root, "config", *config)
    site.serve(
        {".gitattributes": attributes, "a.txt": "A\r\nB\r\n"}, file("write", "*"), rename("new", "new.txt")
    )
    for path in ("a.txt", "committed.crlf", "new"):
        site.ok("write_file", path=path, content="A\r\nchanged\r\n")
        assert site.ok("read_file", path=path)["content"] == "A\r\nchanged\r\n"
    site.ok("rename_file", path="new", target_path="new.txt")
    site.accepted()


def test_a_sha256_repository_is_served(site, tmp_path):
    site.root = tmp_path / "wide"
    git(tmp_path, "init", "-q", "--object-format=sha256", "wide")
    site.plane = site.plane.at(site.root)
    site.serve({"a/b": "1"}, file("write", "a/**"))
    site.ok("write_file", path="a/c/d", content="2")
    assert len(site.accepted().evidence.broker_expected_tree_hash) == 64


def test_a_repeated_request_happens_once(site):
    site.serve({"log": "", "a": "old"}, file("extend", "log"), file("write", "a"))
    first = site.ok("append_file", path="log", content="x", request_id="1")
    read = site.ok("read_file", path="a", request_id="2")
    site.ok("write_file", path="a", content="new")
    assert site.ok("read_file", path="a", request_id="2") == read
    site.refused("append_file", "another request", path="log", content="y", request_id="1")
    site.refused("delete_file", path="a", request_id="3")
    site.amend(file("extend", "log"), file("write", "a"), file("delete", "a"))
    site.refused("delete_file", "was refused", path="a", request_id="3")
    site.stop()
    site.start("next")
    assert site.ok("append_file", path="log", content="x", request_id="1") == first
    assert site.read("log") == b"x"


def test_a_request_reads_no_more_rows_as_the_journal_grows(site, monkeypatch):
    site.serve({"a": ""}, file("write", "a"))
    with site.plane.read() as tx:
        read, rows = type(tx).read, []
    monkeypatch.setattr(type(tx), "read", lambda *a, **k: rows.extend(found := read(*a, **k)) or found)
    counts = []
    for n in range(12):
        rows.clear()
        site.ok("write_file", path="a", content=str(n))
        site.ok("read_file", path="a")
        counts.append(len(rows))
    assert counts[-1] == counts[2]


def test_the_replies_kept_for_replay_are_bounded_in_bytes(site, monkeypatch):
    monkeypatch.setattr("interlock_broker.broker._KEPT_BYTES", 2500)
    site.serve({"a": "x" * 1000}, file("write", "a"))
    for name in "123":
        site.ok("read_file", path="a", request_id=name)
    site.ok("write_file", path="a", content="new")
    assert [len(site.ok("read_file", path="a", request_id=name)["content"]) for name in "321"] == [
        1000,
        1000,
        3,
    ]


def shell(line, **more):
    return Command(("/bin/sh", "-c", line), **more)


def test_commands_come_from_the_allowlist_and_run_on_a_copy(site):
    commands = {
        "show": shell("cat a; echo $INTERLOCK_BROKER_KEY$INTERLOCK_BROKER_TOKEN; touch ignored"),
        "fail": shell("echo why >&2; exit 3"),
        "edit": shell("echo changed > a"),
        "hang": shell("sleep 60", timeout_seconds=0.05),
    }
    site.serve({"a": "old", ".gitignore": "ignored\n"}, file("write", "a"), commands=commands)
    site.refused("run_command", "`test`", name="show")
    site.amend(file("write", "a"), file("test", "tests/**"))
    site.ok("write_file", path="a", content="new")
    shown = site.ok("run_command", command="show")
    assert (shown["stdout_tail"], shown["snapshot_tree"]) == ("new\n", site.ok("health")["tree"])
    site.refused("run_command", "not an allowed", name="cat a")
    results = [site.call("run_command", name=name) for name in ("fail", "edit", "hang")]
    assert [(r["ok"], r["returncode"], r["snapshot_immutable"]) for r in results] == [
        *((False, 3, True), (False, 126, False), (False, 124, True))
    ]
    assert site.read("a") == b"new"
    site.accepted()


def test_a_commands_output_is_not_stored_and_its_leavings_never_reach_a_landing(site):
    commands = {"t": shell("mkdir node_modules; touch node_modules/planted; cat a")}
    site.serve({"a": "quoted text", ".gitignore": "node_modules\n"}, file("test", "t"), commands=commands)
    assert site.ok("run_command", name="t")["stdout_tail"] == "quoted text"
    with site.plane.read() as tx:
        assert "quoted text" not in str(OPERATIONS.scan(tx))
    with scratch(open_repo(site.root), site.base, keep=["node_modules"]) as checkout:
        assert not (checkout.root / "node_modules").exists()


def test_a_name_that_would_not_mean_what_it_says_is_refused(site):
    (site.root / "link").symlink_to("a")
    site.serve({"a": ""}, file("write", "**", commitment="contingent"), rename("link", "**"))
    site.refused("write_file", "names a folder", path="new/", content="")
    site.refused("write_file", "with a space", path="a ", content="")
    assert len(site.operations()) == 2
    for name in (".gitmodules", "d/.GitModules/x", ".gitignore"):
        site.refused("rename_file", "no link", path="link", target_path=name)
    site.refused("search_text", "one line", query="a\nb")
    site.refused("sync", "only an agent")


def test_a_submodule_is_listed_and_never_entered(site, tmp_path):
    git(tmp_path, "clone", "-q", site.root, "inner")
    git(site.root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "inner", "mod")
    site.serve({}, file("write", "**"), file("delete", "**"))
    assert {"name": "mod", "path": "mod", "type": "dir"} in site.ok("list_dir")["entries"]
    assert [match["path"] for match in site.ok("search_text", query="Sample")["matches"]] == ["README.md"]
    site.refused("read_file", "does not exist", path="mod/README.md")
    site.refused("write_file", "not a folder of this", path="mod/new", content="")
    site.refused("delete_file", "is a submodule", path="mod")
    site.accepted()


@needs_bubblewrap
def test_a_confined_worker_cannot_get_out_through_a_command(site):
    write(site.root, {".env": "private"})
    site.serve({".gitignore": ".env\n"}, file("test", "t"), commands={"t": shell(f"cat {site.root}/.env")})
    assert site.ok("run_command", name="t")["stdout_tail"] == "private"
    reply = site.call("run_command", name="t", confined=True)
    assert (reply["sandbox_enforced"], reply["returncode"], reply["stdout_tail"]) == (True, 1, "")
