"""A pass does not count if the tests used a copy of the code that no text names."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from interlock.sandbox import SandboxPolicy
from interlock_git.repo import repo_of
from interlock_isolation import copies, programs, reads
from interlock_isolation.places import Checkouts
from interlock_isolation.startup import interlock_deny
from tests.land.checkouts import BUG, GOOD, SHOP, on_every_system, project, with_mounts, without_mounts
from tests.support import commit, git, write

__all__ = ["project"]

PYTHON = f"{sys.executable} -S"
MAIN = "$PROJECTS/repo"
CHECK = f"PYTHONPATH=src {PYTHON} check.py"
USING_A_COPY = [
    f"cd {MAIN} && {CHECK}",
    f"PYTHONPATH={MAIN}/src {PYTHON} check.py",
    f"{CHECK} --quick; PYTHONPATH=src {PYTHON} -c 'import shop' && cd {MAIN} && {CHECK}",
]
TOOL = "#!/bin/sh\nexit {}\n"


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PROJECTS", str(project.root.parent))
    commit(project.root, SHOP)
    return project


@contextmanager
def kept_being_read(*files):
    """As by an editor."""
    done = threading.Event()

    def read():
        while not done.wait(0.005):
            for file in files:
                file.read_bytes()

    (thread := threading.Thread(target=read)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@without_mounts
@pytest.mark.parametrize("command", USING_A_COPY, ids=["all of it", "the code", "a second step"])
@pytest.mark.like_macos
def test_a_path_that_is_computed_as_the_tests_run_is_not_a_pass(shop, command):
    subprocess.run(CHECK, shell=True, cwd=shop.root, check=True)  # from now on only the bytecode is read
    source = shop.root / "src/shop/__init__.py"
    modified = source.stat().st_mtime_ns
    result = shop.test(BUG, command)
    assert result.status == "not_verified"
    assert f"reads {shop.root}/src/shop" in result.reason and result.mend
    assert source.stat().st_mtime_ns == modified and not git(shop.root, "status", "--porcelain")


@without_mounts
@pytest.mark.parametrize("copy", ["a worktree", "build output", "no new test"])
def test_other_files_show_that_too(shop, copy):
    git(shop.root, "worktree", "add", "-q", "--detach", "../bob")
    shutil.copytree(shop.root / "src", shop.root / "build")
    files, command = {
        "a worktree": (BUG, f"cd {MAIN}/../bob && {CHECK}"),
        "build output": (BUG, f"PYTHONPATH={MAIN}/build {PYTHON} check.py"),
        "no new test": ({"test_new.py": "assert False\n"}, f"cd {MAIN} && {CHECK}"),
    }[copy]
    assert shop.test(files, command).status == "not_verified"


@without_mounts
@pytest.mark.parametrize("command", ["true", "grep -q TWO check.py", CHECK])
def test_a_command_that_reads_no_copy_runs_once(shop, command):
    assert (shop.test(GOOD, command).status, shop.runs) == ("passed", 1)


@without_mounts
def test_git_takes_no_watched_file_for_edited(shop):
    os.utime(shop.root / "src/shop/__init__.py", (1e9, 1e9))  # git rereads a file as new as its index
    git(shop.root, "status")
    time.sleep(1.1)  # git may compare whole seconds
    assert shop.test(GOOD, CHECK).ok
    assert not git(shop.root, "diff-files", "--name-only")


@without_mounts
def test_another_reader_costs_two_runs_once_and_hides_no_copy(shop):
    with kept_being_read(shop.root / "src/shop/__init__.py"):
        for files, runs in ((GOOD, 3), ({"src/shop/__init__.py": "TWO = 4 // 2\n"}, 1)):
            assert (shop.test(files, CHECK).status, shop.runs) == ("passed", runs)
        assert (shop.test(BUG, CHECK).status, shop.runs) == ("failed", 2)
        assert shop.test(GOOD, "sleep 0.05").status == "passed"
        for command in USING_A_COPY:
            assert shop.test(BUG, command).status == "not_verified"


@without_mounts
def test_tests_that_start_to_read_a_copy_later_are_not_a_pass_and_not_a_failure(shop):
    command = f"if [ -e later ]; then {USING_A_COPY[2]}; else {CHECK}; fi"
    with kept_being_read(shop.root / "src/shop/__init__.py"):
        assert shop.test(GOOD, command).status == "passed"
    assert shop.test(BUG | {"later": ""}, command).status == "not_verified"


@without_mounts
@pytest.mark.like_macos
def test_where_nothing_can_be_denied_a_constant_reader_needs_a_setting(shop, monkeypatch):
    monkeypatch.setattr(copies, "denying", lambda _, __, lines: ["exit 125" for _ in lines])
    with kept_being_read(shop.root / "src/shop/__init__.py"):
        result = shop.test(GOOD, f"sleep 0.05; {CHECK}")
        assert result.status == "not_verified" and "ignore_readers" in result.mend
        shop.set(sections={"land": {"ignore_readers": True}})
        assert shop.test(GOOD, CHECK).status == "passed"
        assert shop.test(BUG, USING_A_COPY[1]).status == "not_verified"


@with_mounts
def test_an_isolating_sandbox_hides_no_copy(shop):
    policy = SandboxPolicy("bwrap", strict=True, readable_paths=(str(shop.root.parent),))
    computed = f"PROJECTS=$(echo {str(shop.root.parent)[::-1]} | rev)"
    for command in USING_A_COPY:
        assert shop.test(BUG, f"{computed}; {command}", policy=policy).status == "not_verified"
    assert shop.test(GOOD, CHECK, policy=policy).status == "passed"


@without_mounts
@pytest.mark.like_macos
def test_a_line_never_runs_with_a_denied_file_in_reach(shop, tmp_path):
    write(tmp_path, {"a/denied": "", "a/allowed": "", "b/c/moved": ""})
    temporary = "f=$(mktemp) && cat $f && rm $f"
    line = f"cd {tmp_path}; cat a/allowed && ln b/c/moved b/moved && {temporary} && ! cat a/denied"
    [denying] = copies.denying(Checkouts(repo_of(shop.plane)), [tmp_path / "a/denied"], [line])
    has_landlock = ctypes.CDLL(None).syscall(444, None, 0, 1) > 0
    assert subprocess.run(denying, shell=True, check=False).returncode == (0 if has_landlock else 125)


def test_no_file_name_is_part_of_the_seatbelt_profile():
    _, _, profile, defined = interlock_deny.seatbelt(['/a") (allow default'], [3000])
    assert defined == '-DFILE0=/a") (allow default'
    assert profile.splitlines()[2:] == [
        '(deny file-read-data (literal (param "FILE0")))',
        '(deny network-outbound (remote ip "*:3000"))',
    ]


@without_mounts
def test_a_reader_that_coincides_with_the_first_runs_is_not_taken_for_the_tests(shop):
    reader = f"[ $(wc -l < $PROJECTS/runs) -gt 4 ] || cat {MAIN}/src/shop/__init__.py"
    assert shop.test(GOOD, f"{reader}; {CHECK}").status == "passed"


@without_mounts
def test_a_later_run_that_reads_no_copy_and_fails_clears_nothing(shop):
    command = f"if [ $(wc -l < $PROJECTS/runs) = 1 ]; then {USING_A_COPY[1]}; else {CHECK}; fi"
    assert shop.test(BUG, command).status == "not_verified"


@without_mounts
def test_a_log_that_a_script_writes_does_not_renew_the_proof(shop, monkeypatch):
    monkeypatch.setattr(reads, "_records_reads", lambda _: False)
    commit(shop.root, {"ci.sh": f"echo started >> {shop.root.parent}/ci.log\n{CHECK}\n"})
    for runs in (3, 1):
        assert (shop.test(GOOD, "sh ci.sh").status, shop.runs) == ("passed", runs)


@without_mounts
def test_cancelled_tests_lose_the_kept_folders_but_not_the_proof(shop, monkeypatch):
    monkeypatch.setattr(reads, "_records_reads", lambda _: False)
    cancel = f"mkdir node_modules; kill -INT {os.getpid()}; sleep 30"
    command = f"if [ -e cancel ]; then {cancel}; fi; [ ! -e node_modules ] && {CHECK}"
    assert (shop.test(GOOD, command).status, shop.runs) == ("passed", 3)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            shop.test(GOOD | {"cancel": ""}, command)
    finally:
        signal.signal(signal.SIGINT, before)
    assert (shop.test(GOOD, command).status, shop.runs) == ("passed", 1)


@without_mounts
def test_where_reads_do_not_show_the_tests_must_pass_with_the_copies_denied(shop, monkeypatch):
    monkeypatch.setattr(reads, "_records_reads", lambda _: False)  # as with `noatime`
    for command in USING_A_COPY:
        assert shop.test(BUG, command).status == "not_verified"
    for command, runs in ((CHECK, 3), ("true", 4)):
        assert (shop.test(GOOD, command).status, shop.runs) == ("passed", runs)
        assert (shop.test(GOOD | {"a.py": ""}, command).status, shop.runs) == ("passed", 1)


@with_mounts
def test_tests_that_run_in_another_clone_are_not_a_pass(shop, tmp_path):
    commit(shop.root, {"test_shop.py": SHOP["check.py"]})
    git(tmp_path, "clone", "-q", shop.root, "clone")
    command = f"PYTHONPATH=src {PYTHON} test_shop.py && echo 1 passed"
    assert shop.test(BUG, f"cd {tmp_path}/clone && {command}").status == "not_verified"
    assert (shop.test(GOOD, command).status, shop.runs) == ("passed", 1)
    assert (shop.test(GOOD, "echo ok").status, shop.runs) == ("passed", 1)


@pytest.fixture
def installed(project, tmp_path):
    (folder := tmp_path / "local/bin").mkdir(parents=True)
    project.on_path(folder)
    return folder


@on_every_system
@pytest.mark.like_macos
def test_a_script_that_was_installed_earlier_is_not_a_pass(project, installed):
    project.script(project.root / "bin/tool", "exit 0")
    commit(project.root, {})
    shutil.copy(project.root / "bin/tool", installed)
    bug, good = {"bin/tool": TOOL.format(1)}, {"bin/tool": TOOL.format("00")}
    result = project.test(bug, "sh -n bin/tool && tool")
    assert (result.status, project.runs) == ("not_verified", 1)
    assert f"runs {installed}/tool, a copy that was installed earlier" in result.reason
    assert project.test(bug, f"{installed}/tool").status == "not_verified"
    assert (project.test(good, "bin/tool").status, project.runs) == ("passed", 1)
    project.set(setup=f"cp bin/tool {installed}")
    assert project.verdicts("tool", bug, good) == ("failed", "passed")


@with_mounts
def test_an_installed_program_gives_no_answer_whether_it_passes_or_fails(project, installed):
    commit(project.root, {"Makefile": "install:\n\tinstall -m 755 shop $(PREFIX)/bin\n", "main.c": ""})
    for program in ("true", "false"):
        shutil.copy(shutil.which(program), installed / "shop")
        result = project.test({"main.c": "bug"}, "grep -q bug main.c && shop")
        assert result.status == "not_verified" and result.mend


@with_mounts
def test_a_namesake_of_a_script_is_proved_once(shop, installed):
    shop.script(shop.root / "scripts/runner", 'exec runner "$@"')
    commit(shop.root, {})
    shop.script(installed / "runner", CHECK)
    assert (shop.test(GOOD, "runner").status, shop.runs) == ("passed", 2)
    assert (shop.test(GOOD | {"a.py": ""}, "runner").status, shop.runs) == ("passed", 1)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("Cargo.toml", '[package]\nname = "shop"\n[dependencies]\nname = "other"\n'),
        ("cli/Cargo.toml", '[[bin]]\npath = "x.rs"\nname = "shop"'),
        ("src/bin/shop.rs", ""),
        ("cmd/shop/main.go", ""),
        ("go.mod", "module example.invalid/dev/shop/v2\n"),
        ("package.json", '{"name": "other", "bin": {"shop": "cli.js"}}'),
        ("package.json", '{"name": "@other/shop", "bin": "cli.js"}'),
        ("pyproject.toml", '[project]\nname = "other"\n[project.scripts]\nshop = "other:main"'),
        ("pyproject.toml", '\ufeff[project]\r\nname = "other"\r\nscripts = {shop = "other:main"}\r\n'),
        ("Cargo.toml", '[ package ] # ours\r\n"name" = "shop"\r\n'),
        ("setup.py", 'setup(entry_points={"console_scripts": ["shop=other.cli:main"]})'),
        ("CMakeLists.txt", "add_executable(shop main.c)"),
        ("Makefile", "PROG = shop\ninstall:\n\tpip install other\n\t$(INSTALL) $(PROG) $(BINDIR)\n"),
    ],
)
def test_the_programs_that_a_project_declares(tmp_path, path, text):
    write(tmp_path, {path: text})
    names = set(programs.declared_in(tmp_path, path))
    assert "shop" in names and "other" not in names


@with_mounts
def test_one_run_answers_for_every_installed_release_and_for_later_tests(shop, tmp_path):
    for name in ("one", "two"):
        release = {"shop/__init__.py": "", "shop-1.dist-info/RECORD": "shop/__init__.py,,\n"}
        write(tmp_path / name / "lib/python3.11/site-packages", release)
        shop.on_path(tmp_path / name / "bin")
    command = f"PYTHONPATH=src {PYTHON} test_shop.py"
    for test, runs in (("import shop\n", 2), (SHOP["check.py"], 1)):
        assert (shop.test(GOOD | {"test_shop.py": test}, command).status, shop.runs) == ("passed", runs)
