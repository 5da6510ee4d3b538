import json

import attrs
import pytest

from interlock.codec import dump
from interlock_agents.status.brief import abridge
from interlock_agents.status.report import FileWork, Overlap
from interlock_agents.status.view import render
from interlock_merge.results import Tier
from tests.hooks.support import BOB, after_shell, rivals, started
from tests.support import commit, git, intent, write


@pytest.fixture
def shown(plane, monkeypatch):
    def lines(width=100, *, spaced=False):
        monkeypatch.setenv("COLUMNS", str(width))
        text = render(plane.status()).decode()
        return text.splitlines() if spaced else [" ".join(line.split()) for line in text.splitlines()]

    return lines


def test_it_shows_work_meetings_waits_and_what_can_land(plane, repo, shown):
    _, bob = rivals(plane)
    write(bob, {"shop.py": BOB})
    after_shell(plane, bob)
    carol = started(plane, "carol", {"new.py": "def fresh(): ...\n"}, task="Add a thing\nin detail")
    plane.at(carol).sync(with_=["alice"])
    plane.claim("docs/", owner="writer", claim_type="scope")
    plane.admit(intent("manual", "docs/a.md", base=git(repo, "rev-parse", "HEAD")))
    assert set(shown()) >= {
        "alice can land",
        "~ shop.py total",
        "bob cannot land",
        "carol lands after alice Add a thing",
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


def test_watching_shows_a_change_that_no_hook_saw(plane, monkeypatch):
    monkeypatch.setattr("interlock_agents.status.verb.WATCH_SECONDS", 0.05)
    folder, views = started(plane, "alice"), plane.status(watch=True)
    assert next(views).agents[0].files == ()
    write(folder, {"a.py": "x = 1\n"})
    assert [file.path for file in next(views).agents[0].files] == ["a.py"]


def test_those_who_only_share_a_file_get_one_line(plane, repo, shown):
    text = "".join(f"line {number}\n" for number in range(12))
    commit(repo, {"notes.txt": text})
    for number in (1, 5, 9):
        write(started(plane, f"a{number}"), {"notes.txt": text.replace(f"line {number}\n", "new\n")})
    assert [line for line in shown() if "merges" in line] == ["3 pairs merges notes.txt"]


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
