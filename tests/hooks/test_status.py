import json
import sys
import time
from importlib import import_module

import attrs
import pytest

from interlock import Plane
from interlock.codec import dump
from interlock.plane import Client
from interlock.screen import Screen, showing_on
from interlock_agents.events import Moment
from interlock_agents.status.brief import abridge
from interlock_agents.status.overview import overview
from interlock_agents.status.report import FileWork, Overlap
from interlock_agents.status.view import render
from interlock_agents.status.worktrees import Worktrees
from interlock_merge.results import Tier
from tests.edits.crew import Hand
from tests.hooks.support import BOB, after_shell, rivals, started
from tests.support import commit, git, intent, write

CHECKS = "interlock_merge.trees.check_merge"
PARSES = "interlock_agents.status.overview.own_footprint"
READS = "interlock_agents.status.worktrees.read_files"


@pytest.fixture
def shown(plane, monkeypatch):
    def lines(width=100, *, spaced=False):
        monkeypatch.setenv("COLUMNS", str(width))
        text = render(plane.status()).decode()
        return text.splitlines() if spaced else [" ".join(line.split()) for line in text.splitlines()]

    return lines


@pytest.mark.like_macos
def test_it_shows_work_meetings_waits_and_what_can_land(plane, repo, shown):
    alice, bob = rivals(plane)
    write(bob, {"shop.py": BOB})
    after_shell(plane, bob)
    carol = started(plane, "carol", {"new.py": "def fresh(): ...\n"}, task="Add a thing\nin detail")
    for folder in (alice, bob, carol):
        Hand(plane, folder).news()
        Hand(plane, folder).event(Moment.STOP)
    Hand(plane, bob).event(Moment.STOP)  # the first only reminded him of his conflict
    plane.at(carol).sync(with_=["alice"])
    plane.claim("docs/", owner="writer", claim_type="scope")
    plane.admit(intent("manual", "docs/a.md", base=git(repo, "rev-parse", "HEAD")))
    assert set(shown()) >= {
        "alice idle <1m can land +1 -1",
        "~ shop.py total",
        "bob idle <1m cannot land +1 -1",
        "carol idle <1m lands after alice +1 -0 Add a thing",
        "+ new.py fresh",
        "alice + bob conflict shop.py total",
        "manual waits for writer docs/a.md",
        "writer claims docs/**",
        "Next: interlock land alice carol",
    }
    plane.release("writer")
    assert "manual can retry docs/a.md" in shown()


@pytest.mark.parametrize("width", [24, 51, 80])
def test_it_fits_the_terminal_and_an_agents_text_stays_text(plane, shown, width):
    started(plane, "alice", {"deep/" * 30 + "a\x1b[2J.py": "x = 1\n"}, task="\x1b]0;title\x07" + "語" * 90)
    lines = shown(width, spaced=True)
    assert any("2J.py" in line for line in lines) and all(line.isprintable() for line in lines)
    assert max(len(line) + line.count("語") for line in lines) <= width


def test_an_inactive_hook_is_reported(plane, repo, shown):
    plane.init(agent=["claude"], pre_commit=True)
    assert shown() == ["No agents yet. Start one with `interlock start NAME`."]
    git(repo, "config", "core.hooksPath", ".husky")
    assert shown()[0].startswith("The pre-commit hook is inactive")


@pytest.mark.parametrize("has_file_events", [True, False])
@pytest.mark.like_macos
def test_watching_shows_a_change_that_no_hook_saw(plane, monkeypatch, tmp_path, has_file_events):
    monkeypatch.setattr("interlock_agents.status.following.TICK_SECONDS", 0.01)
    if has_file_events and sys.platform == "linux":  # then nothing else may find it
        monkeypatch.setattr("interlock_agents.status.following.RECHECK_SECONDS", 9999)
    else:
        monkeypatch.setattr("interlock_git.listening._LIMIT", tmp_path / "none")
        monkeypatch.setattr("interlock_agents.status.following.RECHECK_SECONDS", 0)
        monkeypatch.setattr("interlock_agents.status.following.SWEEP_SHARE", 1)
    folder, deadline = started(plane, "alice"), time.monotonic() + 100
    client = Client("test", lambda: time.monotonic() > deadline)
    views = plane.reporting(print, client).status(watch=True)
    assert next(views).agents[0].files == ()
    for count, path in enumerate(["a.py", "new/er/b.py", "new/er/c.py"], 1):
        write(folder, {path: "x = 1\n"})
        assert any(len(view.agents[0].files) == count for view in views)
    deadline = 0
    assert list(views) == []


def test_overlaps_that_merge_are_only_counted(plane, repo, shown):
    text = "".join(f"line {number}\n" for number in range(12))
    commit(repo, {"notes.txt": text})
    for number in (1, 5, 9):
        write(started(plane, f"a{number}"), {"notes.txt": text.replace(f"line {number}\n", "new\n")})
    assert [line for line in shown() if "merge" in line] == ["3 overlaps will merge cleanly"]


def test_a_brief_status_is_bounded_and_starts_with_the_caller_and_those_it_meets(plane):
    folder = started(plane, "zed", {f"f{n}.py": "x = 1\n" for n in range(12)})
    brief = plane.at(folder).status(brief=True)
    assert len(brief.agents[0].files) == 10 and "2 files" in brief.left_out
    whole = plane.status()
    file = FileWork("src/deep/module.py", "modified", tuple(f"symbol_{n}" for n in range(200)), "why " * 500)
    crowd = [
        attrs.evolve(whole.agents[0], name=f"a{n}", task="do " * 999, files=(file,) * 500) for n in range(200)
    ]
    overlaps = [Overlap((a.name, "a0"), file.path, file.symbols, Tier.CONFLICT) for a in crowd]
    overlaps.append(Overlap(("a150", "zed"), "f0.py", (), Tier.CERTAIN))
    order = [(agent.name,) for agent in crowd]
    brief = abridge(
        attrs.evolve(whole, agents=(*crowd, *whole.agents), overlaps=overlaps, order=order), "zed"
    )
    assert [agent.name for agent in brief.agents[:2]] == ["zed", "a150"] and "191 agents" in brief.left_out
    assert len(json.dumps(dump(brief))) < 16_000
    assert plane.host.verb("status").traits["tool_arguments"] == {"brief": True}


def spy(monkeypatch, name):
    """The arguments of each call to a function that is given by its full name."""
    module, function = name.rsplit(".", 1)
    calls, real = [], getattr(import_module(module), function)
    monkeypatch.setattr(f"{module}.{function}", lambda *a, **k: calls.append(a) or real(*a, **k))
    return calls


def crowd_in_one_file(plane, count):
    text = "".join(f"def f{number}():\n    return {number}\n\n\n" for number in range(count))
    commit(plane.cwd, {"shared.py": text})
    folders = [started(plane, f"a{number}") for number in range(count)]
    for number, folder in enumerate(folders):
        write(folder, {"shared.py": text.replace(f"return {number}", "return None")})
    return text, folders


def test_only_what_has_changed_is_parsed_and_merged_again(plane, repo, monkeypatch):
    text, folders = crowd_in_one_file(plane, 4)
    merges, parses = spy(monkeypatch, CHECKS), spy(monkeypatch, PARSES)
    first = plane.status()
    assert (len(first.order), len(first.overlaps), len(merges), len(parses)) == (4, 6, 3, 4)
    assert plane.status() == first
    assert (len(merges), len(parses)) == (3, 4)
    commit(repo, {"elsewhere.txt": "x"})
    assert plane.status().order == first.order and len(parses) == 4

    write(folders[3], {"shared.py": text.replace("return 0", "return True")})
    after = plane.status()
    assert [(o.agents, o.symbols) for o in after.overlaps if o.tier == "conflict"] == [
        (("a0", "a3"), ("f0",))
    ]
    assert after.order == first.order[:3] and len(parses) == 5
    commit(repo, {"shared.py": text.replace("return 1", "return False")})
    assert plane.status().order == (("a0",), ("a2",))


def test_what_is_remembered_follows_the_settings_and_may_be_damaged(plane, repo):
    commit(repo, {"a.py": "def f(a):\n    pass\n"})
    for name in ("x", "y"):
        write(started(plane, name), {"a.py": f"def f(a, {name}=0):\n    pass\n"})
    right, file = plane.status(), repo / ".git/interlock/status.memo"
    assert right.order == (("x",),)
    for damage in ("", file.read_text()[:-9], file.read_text().replace('"f"', '"g"')):
        file.write_text(damage)
        assert plane.status() == right
    write(repo, {".interlock.toml": 'test = "true"'})
    with Plane.open(repo=repo) as tested:
        assert tested.status().order == (("x",), ("y",))


def test_a_watch_rereads_at_once_what_a_hook_saw_and_the_rest_in_turn(plane, monkeypatch):
    folders, worktrees = [started(plane, name) for name in "abc"], Worktrees(seconds=0)

    def busy():
        return [agent.name for agent in overview(plane, worktrees=worktrees).agents if agent.files]

    assert busy() == []
    reads = spy(monkeypatch, READS)
    for folder in folders:
        write(folder, {f"{folder.name}.txt": "x"})
    after_shell(plane, folders[2])
    assert "c" in busy() and len(reads) <= 2
    assert [busy(), busy()][-1] == ["a", "b", "c"] and len(reads) <= 4


def test_finished_agents_are_not_read_as_they_pile_up(plane, monkeypatch, shown):
    monkeypatch.setattr("interlock_agents.status.agents.MOST_FINISHED", 1)
    folders = [started(plane, name, {f"{name}.txt": "x"}) for name in "abc"]
    for name in "abc":
        plane.land([name])
    reads = spy(monkeypatch, READS)
    assert (
        shown()[0] == "c landed <1m" and shown()[1].startswith("2 more finished earlier") and len(reads) == 2
    )
    write(folders[0], {"a.txt": "more"})
    assert plane.status(all_=True).order == plane.at(folders[0]).status().order == (("a",),)
    git(folders[0], "add", "a.txt")
    assert plane.status().order == (("a",),)


def test_a_crowd_fits_the_terminal_and_overlaps_left_out_are_counted(plane, monkeypatch):
    monkeypatch.setattr("interlock_agents.status.overview.MOST_OVERLAPS", 1)
    _, folders = crowd_in_one_file(plane, 3)
    status = plane.at(folders[2]).status()
    assert [overlap.agents for overlap in status.overlaps] == [("a0", "a2")] and status.more_overlaps == 2
    crowd = [attrs.evolve(status.agents[0], name=f"n{number}") for number in range(200)]
    crowd[150] = attrs.evolve(crowd[150], can_land=False, obstacle="it waits")
    with showing_on(Screen(is_terminal=True, lines=24)):
        text = render(attrs.evolve(status, agents=(*crowd, *status.agents))).decode()
    assert text.count("\n") < 24 and all(
        part in text for part in ("202 can land", "n150", "3 overlaps will merge cleanly")
    )


def test_in_a_crowd_a_brief_status_reads_those_that_it_names_or_that_have_no_hooks(plane, monkeypatch):
    monkeypatch.setattr("interlock_agents.status.overview.CROWD", 2)
    monkeypatch.setattr("interlock_agents.status.brief.MOST_AGENTS", 2)
    folders = {name: started(plane, name, {file: "x\n"}) for name, file in zip("abcd", "12ss", strict=True)}
    write(started(plane, "hookless"), {"3": "x\n"})
    write(folders["c"], {"s": "unseen by any hook\n"})
    reads = spy(monkeypatch, READS)
    brief = plane.at(folders["d"]).status(brief=True)
    assert sorted(repo.root.name for repo, *_ in reads) == ["c", "d", "hookless"]
    assert brief == abridge(plane.status(), "d") and brief.overlaps[0].tier == "conflict"


def test_what_the_hooks_have_worked_out_is_not_parsed_again(plane, repo, monkeypatch):
    library = "def f(a):\n    return a\n\n\ndef g():\n    return 1\n"
    commit(repo, {"lib.py": library})
    started(plane, "alice", {"lib.py": library.replace("f(a)", "f(a, b=0)")})
    bob = started(
        plane, "bob", {"lib.py": library.replace("1", "2"), "use.py": "from lib import f\n\nf(1)\n"}
    )
    parses = spy(monkeypatch, PARSES)
    status = plane.status()
    assert status.order == (("alice",), ("bob",)) and status.agents[0].files[0].symbols == ("f",)
    assert parses == []
    write(bob, {"lib.py": library.replace("1", "3"), "use.py": "from lib import f\n\nf(2)\n"})
    plane.status()
    assert len(parses) == 2
