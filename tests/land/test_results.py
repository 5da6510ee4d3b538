"""Recorded results, flaky tests, and how few runs it takes to find a culprit."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from interlock.lifecycle.notices import inbox
from interlock.lifecycle.records import find
from interlock_agents.events import Moment
from interlock_git.locks import file_lock
from interlock_git.repo import repo_of
from interlock_land.job import Shortcuts
from interlock_land.mode import How, Mode
from interlock_land.request import Options
from interlock_land.results import fingerprint, recorded
from interlock_land.results.flaky import flaky_tests
from tests.edits.crew import Hand
from tests.support import BIN, cli, commit, git, write
from tests.watch.watching import Watcher, until

NO_BAD = "! grep -r BAD --include='*.txt' ."


@pytest.fixture
def log(tmp_path):
    """`log.command(line)` notes each run of a shell line, and `log()` gives the runs since the last call."""
    file, seen = tmp_path / "runs.log", [0]
    file.touch()

    def runs():
        lines = file.read_text().splitlines()
        fresh, seen[0] = lines[seen[0] :], len(lines)
        return fresh

    runs.file, runs.command = file, lambda line: f"echo run >> {file}; {line}"
    return runs


@pytest.fixture
def suite(repo, log, configure, monkeypatch):
    """A real pytest suite. Each run notes whether it was whole."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    note = f"open({str(log.file)!r}, 'a').write('some\\n' if config.option.keyword else 'whole\\n')"
    files = {
        ".gitignore": "__pycache__/\n",
        "conftest.py": f"def pytest_configure(config):\n    {note}\n",
        "prices.py": "NET = 10\n",
        "taxes.py": "TAX = 2\n",
        "test_shop.py": "import prices, taxes\ndef test_total():\n    assert prices.NET + taxes.TAX < 15\n",
        "test_other.py": "def test_other():\n    assert True\n",
    }
    commit(repo, files)
    configure(f'test = "{sys.executable} -m pytest -q"\n')


def told(plane, name):
    with plane.read() as tx:
        return "\n".join(notice.message for notice in inbox(tx, name))


def test_landing_what_has_passed_runs_no_test(plane, repo, start, log, configure):
    configure(f'test = "{log.command("true")}"\n')
    ann, tip = start("ann", {"a.txt": "1"}), git(repo, "rev-parse", "main")
    (tested,) = plane.at(ann).test().results
    assert (tested.result, tested.tests, log()) == ("would_land", "passed", ["run"])
    assert git(repo, "rev-parse", "main") == git(ann, "rev-parse", "HEAD") == tip
    (landed,) = plane.land(["ann"]).results
    evidence = json.loads(Path(landed.evidence_path).read_text())
    assert (landed.tests, log()) == ("passed", [])
    assert evidence["merge"]["tested_in"] == json.loads(Path(tested.evidence_path).read_text())["run_id"]
    assert plane.verify_evidence(Path(landed.evidence_path), unsigned=True).valid


CHANGES = ["tree", "command", "setup", "included", "tool", "script", "variable", "age", "retest"]


@pytest.mark.parametrize("what", [*CHANGES, "terminal"])
def test_a_pass_serves_no_other_set_up(plane, repo, start, log, configure, monkeypatch, tmp_path, what):
    write(tmp_path, {"bin/tool": "#!/bin/sh\n", "check.sh": "true\n"})
    (tmp_path / "bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")
    commit(repo, {".gitignore": ".env\n", ".worktreeinclude": ".env\n", ".env": "A=1\n"})
    configure(settings := f'test = "{log.command(f"sh {tmp_path}/check.sh")}"\n')
    ann = start("ann", {"a.txt": "1"})
    assert plane.test(["ann"]).would_land and log()
    {
        "tree": lambda: write(ann, {"a.txt": "2"}),
        "command": lambda: configure(settings.replace("sh ", "sh -e ")),
        "setup": lambda: configure(settings + 'setup = "true"\n'),
        "included": lambda: write(repo, {".env": "A=2\n"}),
        "tool": lambda: write(tmp_path, {"bin/tool": "#!/bin/sh\n# newer\n"}),
        "script": lambda: write(tmp_path, {"check.sh": "true # newer\n"}),
        "variable": lambda: monkeypatch.setenv("DATABASE_URL", "other"),
        "age": lambda: monkeypatch.setattr(recorded, "LIFETIME_SECONDS", 0),
        "retest": lambda: None,
        "terminal": lambda: monkeypatch.setenv("TMUX_PANE", "%7"),
    }[what]()
    assert plane.land(["ann"], retest=what == "retest").landed
    assert len(log()) == (what in CHANGES)


@pytest.mark.parametrize("name", ["NOXSESSION", "GITHUB_ACTIONS", "GEMINI_API_KEY", "WINDOW_SIZE"])
def test_a_projects_variable_is_not_taken_for_the_terminals(name):
    assert fingerprint.variables({name: "1", "TERM_SESSION_ID": "2", "GIT_EDITOR": "vi"}) == {name: "1"}


@pytest.mark.parametrize("command", ["sh ~/check.sh", 'sh "$HOME"/check.sh', "pytest -c ${HOME}/ci.ini"])
def test_a_pass_serves_no_other_version_of_a_file_in_the_home_folder(monkeypatch, tmp_path, command):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, {"check.sh": "", "ci.ini": ""})
    before = fingerprint.of_commands([command])
    write(tmp_path, {"check.sh": "exit 1", "ci.ini": "[pytest]"})
    assert fingerprint.of_commands([command]) != before


def test_a_recorded_failure_does_not_outlast_its_cause(plane, start, land, tmp_path):
    for name in "abc":
        start(name, {f"{name}.txt": name})
    command = f"test -e {tmp_path}/database"
    assert all(each.target_fails for each in land(*"abc", test=command).values())
    (tmp_path / "database").touch()
    results = land(*"abc", test=command).values()
    assert all(each.landed and not each.flaky for each in results)


@pytest.mark.one_store
def test_one_culprit_among_eight_costs_two_whole_runs(plane, start, land, suite, log):
    for name in "abcdefgh":
        start(name, {"prices.py": "NET = 20\n"} if name == "f" else {f"{name}.md": name})
    results = land(*"abcdefgh")
    assert [name for name, each in results.items() if not each.landed] == ["f"]
    assert log().count("whole") == 2
    message = told(plane, "f")
    assert "test_shop.py::test_total" in message and "assert (20 + 2) < 15" in message
    assert "nobody else's" in message and not told(plane, "e")


@pytest.mark.one_store
def test_work_that_fails_only_with_anothers_is_shown_that_change(plane, start, suite):
    start("ann", {"prices.py": "NET = 12\n"})
    start("bob", {"notes.md": "hello"})
    start("cid", {"taxes.py": "TAX = 4\n"})
    report = plane.test(all_=True)
    assert (report.would_land, report.results[-1].fails_with) == (["ann", "bob"], ("ann",))
    assert "+NET = 12" in told(plane, "cid") and "sync --with ann" in told(plane, "cid")


@pytest.mark.one_store
def test_watch_defers_the_rest_of_a_failed_batch_but_not_twice(plane, repo, start, suite, log, tmp_path):
    waits = f"import os, time\nwhile not os.path.exists({str(tmp_path / 'go')!r}):\n    time.sleep(0.05)\n"
    start("ann", {"test_ann.py": waits})
    start("bob", {"prices.py": "NET = 20\n"})
    plane.ready("ann"), plane.ready("bob")
    watch = Watcher(repo, "--once")
    try:
        until(log.file.read_text)
        start("cid", {"taxes.py": "TAX = 20\n"})
        start("dot", {"notes.md": "hello"})
        plane.ready("cid"), plane.ready("dot")
        (tmp_path / "go").touch()
        watch.says("done")
    finally:
        watch.stop()
    assert watch.all("testing")[:2] == [["ann", "bob"], ["ann", "cid", "dot"]]
    assert (watch.all("failed"), watch.all("landed")) == ([["bob"], ["cid"]], [["ann", "dot"]])
    assert (len(watch.all("testing")), log().count("whole")) == (2, 3)


@pytest.mark.one_store
def test_shortcuts_are_taken_only_where_the_answer_is_sure(plane, repo, start, suite, log):
    def tried(*names, **shortcuts):
        options = Options(How(Mode.TEST, shortcuts=Shortcuts(**shortcuts)))
        (batch,) = options.batches(plane, repo_of(plane), options.sources(plane, repo_of(plane), names))
        return {each.name: each for each in batch.land()}

    start("ann", {"prices.py": "NET = 12\n"})
    start("bob", {"taxes.py": "TAX = 4\n"})
    start("cid", {"notes.md": "hello"})
    results = tried("ann", "bob", "cid", may_defer=True)
    assert (results["cid"].result, results["bob"].fails_with) == ("would_land", ("ann",))
    failures, _ = tuple(results["bob"].failed_tests), log()
    commit(repo, {"prices.py": "NET = 11\n"})
    assert (tried("bob", failed_before=failures)["bob"].result, log().count("whole")) == ("failed", 0)
    commit(repo, {"prices.py": "NET = 1\n"})
    assert (tried("bob", failed_before=failures)["bob"].result, log().count("whole")) == ("would_land", 1)


def test_the_smallest_set_is_found_by_whole_runs_too(start, land):
    for name in "abcde":
        start(name, {name: name})
    assert land(*"abcde", test="! test -e a -a -e c -a -e e")["e"].fails_with == ("a", "c")


@pytest.mark.one_store
def test_a_flaky_test_blames_nobody_and_is_remembered(plane, repo, start, land, suite, tmp_path):
    lines = [
        "def test_once():",
        f"with open({str(tmp_path / 'runs')!r}, 'a') as runs:",
        "    assert runs.write('.') < runs.tell()",
    ]
    commit(repo, {"test_once.py": "\n    ".join(lines) + "\n"})
    start("docs", {"notes.md": "hello"})
    result = land("docs")["docs"]
    assert (result.landed, result.flaky) == (True, ("test_once.py::test_once",))
    with plane.read() as tx:
        assert [each.name for each in flaky_tests(tx)] == ["test_once.py::test_once"]


def test_runs_that_fail_in_different_tests_convict_nobody(repo, start, land, suite, log):
    """By chance, the target passes and the work's first runs fail: in a and b, then in a, then in b."""
    lines = [
        "import os, pytest",
        "@pytest.mark.parametrize('name', 'ab')",
        "def test_race(name):",
        "    if os.path.exists('notes.md'):",
        f"        with open({str(log.file)!r} + name, 'a') as runs:",
        "            runs.write('.')",
        "            assert runs.tell() not in {'a': (1, 2), 'b': (1, 3)}[name]",
    ]
    commit(repo, {"test_race.py": "\n".join(lines) + "\n"})
    start("docs", {"notes.md": "hello"})
    result = land("docs")["docs"]
    assert result.landed and result.flaky == ("test_race.py::test_race[a]", "test_race.py::test_race[b]")


@pytest.mark.parametrize("failing_run", [1, 2, 3, 4, 5])
def test_one_flake_at_any_step_convicts_nobody(start, land, log, failing_run):
    for name in "abcd":
        start(name, {f"{name}.txt": "BAD" if name == "d" else "fine"})
    results = land(*"abcd", test=log.command(f"test $(wc -l < {log.file}) != {failing_run} && {NO_BAD}"))
    assert [name for name, each in results.items() if not each.landed] == ["d"]


@pytest.mark.one_store
def test_a_test_that_fails_only_on_its_own_misleads_nobody(repo, start, land, suite):
    first = "import builtins\n\n\ndef test_first():\n    builtins.ready = True\n"
    second = "import prices\n\n\ndef test_second():\n    assert ready and prices.NET == 10\n"
    commit(repo, {"test_a.py": first, "test_b.py": second})
    start("ann", {"notes.md": "hello"})
    start("bob", {"prices.py": "NET = 11\n"})
    results = land("ann", "bob")
    assert (results["ann"].landed, results["bob"].result, results["bob"].target_fails) == (
        True,
        "failed",
        False,
    )


@pytest.mark.one_store
def test_a_new_test_that_needs_another_to_run_first_convicts_nobody(start, land, suite):
    first = "import builtins\n\n\ndef test_first():\n    builtins.ready = True\n"
    second = "import prices\n\n\ndef test_second():\n    assert ready and prices.NET == 10\n"
    start("ann", {"test_a.py": first, "test_b.py": second})
    start("bob", {"prices.py": "NET = 20\n"})
    assert [each.result for each in land("ann", "bob").values()] == ["landed", "failed"]


def test_nobody_is_blamed_for_what_the_tests_write_on_the_target_too(plane, start, land):
    start("ann", {"a.txt": "1"})
    start("bob", {".gitignore": "report.xml\n"})
    result = land("ann", test="touch report.xml")["ann"]
    assert result.target_fails and "have git ignore it" in result.hint and not told(plane, "ann")
    assert all(each.landed for each in land("ann", "bob", test="touch report.xml").values())


def test_a_failing_target_is_found_once(plane, repo, start, land, log):
    commit(repo, {"old.txt": "BAD"})
    for name in "abcdef":
        start(name, {f"{name}.txt": "fine"})
    command = log.command("git rev-parse 'HEAD^{tree}' >> " + f"{log.file}; {NO_BAD}")
    assert all(each.target_fails for each in land(*"abcde", test=command).values())
    assert log().count("run") <= 5
    assert land("f", test=command)["f"].target_fails
    assert len(log()) == 2 and not told(plane, "f")


def test_jobs_test_several_merges_at_once(repo, start, land, tmp_path):
    for name in "abc":
        start(name, {f"{name}.txt": "BAD" if name == "c" else "fine"})
    (tmp_path / "here").mkdir()
    meet = f"(cd {tmp_path}/here; touch $INTERLOCK_PORT; until [ $(ls | wc -l) -ge 3 ]; do sleep 0.05; done)"
    results = land(*"abc", test=f"{meet}; {NO_BAD}", jobs=3, timeout=60)
    assert {name: each.result for name, each in results.items()} == {
        "a": "landed",
        "b": "landed",
        "c": "failed",
    }


@pytest.mark.one_store
def test_landings_that_wait_share_a_batch(repo, start, log):
    for name in "abc":
        start(name, {f"{name}.txt": "fine"})
    state, command = repo / ".git/interlock", log.command(NO_BAD)
    with file_lock(state / "land.lock"):
        waiting = [
            subprocess.Popen(
                [BIN / "interlock", "land", name, "--test", command, "--json"], cwd=repo, stdout=-1
            )
            for name in "abc"
        ]
        while len(list(state.glob("waiting/*.json"))) < 3:
            assert all(each.poll() is None for each in waiting)
            time.sleep(0.05)
        waiting[1].kill()
        waiting[1].communicate()
    assert [json.loads(waiting[at].communicate()[0])["landed"] for at in (0, 2)] == [["a"], ["c"]]
    assert (log(), (repo / "b.txt").exists(), list(state.glob("waiting/*"))) == (["run"], False, [])


def test_all_takes_those_that_have_finished(plane, repo):
    ann, bob, cid, _ = (Hand.start(plane, name) for name in ("ann", "bob", "cid", "dot"))
    for each in (ann, bob, cid):
        each.write({f"{each.name}.txt": "1"})
    ann.event(Moment.STOP)
    plane.at(cid.root).ready()
    report = plane.land(all_=True)
    assert (report.landed, report.not_landed, report.working) == (["cid", "ann"], [], ["bob"])
    git(repo, "revert", "-m", "1", "--no-edit", "HEAD")
    assert plane.land(all_=True).results == []


def test_a_later_edit_withdraws_the_mark(plane, start):
    ann = start("ann", {"a.txt": "1"})
    start("bob", {"b.txt": "1"})
    assert plane.ready("ann").ready and plane.ready("bob").ready
    write(ann, {"a.txt": "half done"})
    report = plane.land(ready=True)
    assert (report.landed, report.not_landed) == (["bob"], ["ann"])
    assert plane.land(ready=True).results == []


def test_a_dry_run_says_what_would_happen(plane, repo, start, log, configure):
    configure(f'test = "{log.command(NO_BAD)}"\n')
    for name, files in {"ann": {"a.txt": "1"}, "bob": {".env": "A=b"}, "cid": {"c.txt": "BAD"}}.items():
        start(name, files)
    plane.test(["cid"]), log()
    before = git(repo, "for-each-ref", "refs/heads")
    results = {each.name: each.result for each in plane.land(all_=True, dry_run=True).results}
    assert results == {"ann": "would_land", "bob": "needs_approval", "cid": "failed"}
    assert (log(), git(repo, "for-each-ref", "refs/heads")) == ([], before)
    assert cli(repo, "land", "ann", "--dry-run").stdout.endswith("main has not moved; no tests ran.\n")


def test_testing_idle_work_does_not_renew_its_lease(plane, start, later):
    start("ann", {"a.txt": "1"})
    later(3600)
    assert plane.test(["ann"], test="true").would_land
    with plane.read() as tx:
        assert find(tx, "ann").state == "expired"


def test_a_test_takes_in_producers(plane, start):
    start("ann", {"a.txt": "1"})
    bob = plane.at(start("bob", {"b.txt": "1"}))
    bob.sync(with_=["ann"])
    assert bob.test(test="test -e a.txt").would_land == ["ann", "bob"]
