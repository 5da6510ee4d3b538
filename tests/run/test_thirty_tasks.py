"""A morning's tasks, with all that can go wrong, and a kill of the run in the middle."""

import pytest

from tests.run.running import HANG
from tests.support import commit, git
from tests.watch.watching import is_running, until

pytestmark = pytest.mark.one_store

COST = """echo '{"cost_usd": 0.25}'"""
RESOLVE = "grep -E '^(red|blue)' colour.txt | sort | paste -sd' ' > c && mv c colour.txt"


def test_every_task_ends_landed_or_reported(stage):
    commit(stage.repo, {"colour.txt": "grey\n"})
    after = {}

    def task(name, first, mend=None, *, needs=""):
        """It goes by what it is told, as the kill may cut any turn short."""
        stage.script(name, f'{COST}\ncase $3 in *"not land"*|*error*) {mend or first};; *) {first};; esac')
        after[name] = needs

    task("killed", f"if test $1 = start; then echo half > killed.txt; {HANG}; fi; echo whole >> killed.txt")
    for number in range(14):
        task(f"plain{number}", f"echo {number} > plain{number}.txt")
    task("second", "cp plain0.txt second.txt", needs="plain0")
    task("joined", "cat second.txt plain1.txt killed.txt > joined.txt", needs="second, plain1, killed")
    task("red", "echo red > colour.txt", RESOLVE)
    task("blue", "echo blue > colour.txt", RESOLVE)
    task("mends", "echo BAD > mends.txt", "echo good > mends.txt")
    task("never", "echo BAD > never.txt")
    task("behind", "echo x > behind.txt", needs="never")
    for name, word in (("left", "LEFT"), ("right", "RIGHT")):
        task(name, f"echo {word} > {name}.txt", f"echo middle > {name}.txt")
    task("crashes", "echo BAD > crashes.txt; echo oh no >&2; exit 3", "echo fine > crashes.txt")
    task("hangs", f"echo x > hangs.txt; {HANG}")
    task("idle", "echo Nothing to do.")
    task("secret", "echo PORT=1 > .env")
    task("costly", """echo BAD > costly.txt; echo '{"cost_usd": 9}'; """ + HANG)
    task("limited", """echo '{"problem": "rate_limited", "message": "Try at noon."}'; exit 1""")
    assert len(after) == 30
    command = ("--tasks", stage.tasks(**after), "--jobs", 12, "--attempts", 2, "--budget", 5)

    first = stage.background(*command)
    agents = [stage.pid("killed"), stage.pid("killed-child")]
    stage.reaches("plain0", "landed")
    first.process.kill()
    until(lambda: not any(map(is_running, agents)))

    second = stage.background(*command, "--timeout", 10)
    assert second.wait() == 2
    rows = {row["name"]: row for row in second.events[-1]["tasks"]}
    assert {name: row["state"] for name, row in rows.items() if row["state"] != "landed"} == {
        "never": "failed",
        "behind": "held",
        "hangs": "timed_out",
        "idle": "no_changes",
        "secret": "needs_approval",
        "costly": "over_budget",
        "limited": "unavailable",
    }
    assert stage.on_main("joined.txt").split() == ["0", "1", "half", "whole"]
    assert stage.on_main("colour.txt") == "blue red"
    assert [stage.on_main(f"{name}.txt") for name in ("left", "right")].count("middle") == 1
    assert {"never.txt", "behind.txt", "hangs.txt", "costly.txt", ".env"}.isdisjoint(stage.files())
    assert all(f"plain{number}.txt" in stage.files() for number in range(14))
    assert git(stage.repo, "status", "--porcelain") == ""

    # The kill used no attempt, and each conversation went on.
    began, resumed = (text.partition("\n")[0].split() for text in stage.told("killed"))
    assert (began[0], resumed[0], began[1]) == ("start", "resume", resumed[1])
    assert (rows["killed"]["attempt"], rows["killed"]["cost_usd"]) == (1, 0.5)
    assert "mends.txt:BAD" in stage.told("mends")[-1]
    assert (rows["never"]["attempt"], rows["limited"]["attempt"]) == (2, 0)
    assert "Try at noon." in rows["limited"]["reason"] and "never" in rows["behind"]["reason"]
    assert not any(is_running(int(path.read_text())) for path in (stage.folder / "pids").glob("[a-z]*"))
