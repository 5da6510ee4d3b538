import json
import subprocess
import sys
from collections import Counter

RACER = """
import json, random, sys
from interlock import ChangeIntent, Operation, Plane, Resource
me, files = sys.argv[1], [f"src/{n}.py" for n in range(25)]
plane = Plane.open()
print(flush=True)
sys.stdin.read()
random.Random(int(me) // 4).shuffle(files)
won = []
for file in files:
    wanted = (Operation("write", Resource("file", file)),)
    asked = ChangeIntent(intent_id=me + file, owner=me, base_revision="a" * 40, operations=wanted)
    if plane.admit(asked).allowed:
        won.append(file)
print(json.dumps(won))
"""


def test_eight_processes_racing_for_the_same_files_give_one_winner_each(repo, plane):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": repo}
    racers = [subprocess.Popen([sys.executable, "-c", RACER, str(n)], **pipes) for n in range(8)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    wins = Counter(file for racer in racers for file in json.loads(racer.stdout.read()))
    assert [racer.wait() for racer in racers] == [0] * 8
    assert wins == {f"src/{n}.py": 1 for n in range(25)}
    assert Counter(record.state for record in plane.intents()) == {"admitted": 25, "blocked": 175}
