"""A day's verbs, each with what has happened before it and what shows its effect afterwards."""

import attrs

from tests.support import git, write

LIB = "def one():\n    return 1\n\n\ndef two():\n    return 2\n"
SETTINGS = """test = "test ! -e bad"
[git]
public = ["**"]
[run.agents.script]
start = ["sh", "-c", "echo Working; echo \\"$0\\" | grep -o 'Add [a-z]*' | sort -u > task.txt", "{prompt}"]
[run.agents.failing]
start = ["sh", "-c", "echo Working; touch bad"]
"""
FAILED_TASK = "run eve --task 'Add eve' --agent failing --attempts 1"


@attrs.frozen
class Scene:
    command: str
    given: tuple[str, ...] = ()  # `!` starts a shell command
    then: tuple[str, ...] = ()
    says: str = ""  # in the last command's output


SCENES = {
    "init": Scene(
        "init --yes --agent claude",
        given=(
            "!git rm -q .interlock.toml; echo 'test:\n\ttrue' > Makefile; git add Makefile; git commit -qm M",
        ),
    ),
    "diff": Scene("diff ann --merges --with bob", says="+    return 11"),
    "test": Scene("test ann bob", then=("land ann bob",)),
    "failure": Scene("failure ann", given=("!touch ../repo.worktrees/ann/bad", "test ann"), says="! -e bad"),
    "ready": Scene("ready ann", then=("land --ready",)),
    "approve": Scene(
        "approve ann", given=("!echo '# Mine' >> ../repo.worktrees/ann/.interlock.toml",), then=("land ann",)
    ),
    "comment": Scene("comment ann Why? --path lib.py --line 2", then=("log ann",), says="Why?"),
    "land": Scene("land ann bob"),
    "rebase": Scene("land ann bob --history rebase"),
    "squash": Scene("land ann bob --history squash --push"),
    "watch": Scene("watch --once", given=("ready ann", "ready bob")),
    "pr": Scene("pr ann bob"),
    "undo": Scene("undo ann", given=("land ann", "land bob", "clean ann")),
    "log": Scene("log", given=("land ann",), says="landed"),
    "env": Scene("env ann", says="INTERLOCK_PORT"),
    "run": Scene("run eve --task 'Add eve' --agent script"),
    "say": Scene("say eve 'Add more'", given=(FAILED_TASK,), then=("log eve",), says="Add more"),
    "stop": Scene("stop eve", given=(FAILED_TASK,), then=("tasks",), says="stopped"),
    "logs": Scene("logs eve", given=(FAILED_TASK,), says="Working"),
}


def make_world(top, interlock):
    """Ann and bob have changed one file. They and the person all have work that is not committed."""
    repo, ann, bob = top / "repo", top / "repo.worktrees/ann", top / "repo.worktrees/bob"
    git(top, "init", "-q", "--template=", "-b", "main", repo)
    write(repo, {"lib.py": LIB, "notes.txt": "", ".interlock.toml": SETTINGS})
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Start")
    git(top, "clone", "-q", "--template=", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", top / "origin.git")
    for name in ("ann", "bob"):
        assert interlock(f"start {name} --task 'Add {name}'").status == 0
    write(bob, {"lib.py": LIB.replace("2", "22")})
    git(bob, "commit", "-qam", "Change two")
    write(bob, {"bob.txt": "Bob\n"})
    write(ann, {"lib.py": LIB.replace("1", "11"), "ann.txt": "Ann\n"})
    write(repo, {"notes.txt": "The person's own edit\n"})
