"""Large requests and long histories: answers stay right, and bounded in size."""

import attrs
import pytest

from interlock import load
from interlock.admission import evaluation, places
from interlock.errors import InvalidInput
from interlock.lifecycle import graph, reservations
from interlock.model import globs
from tests.support import commit, intent, op


@pytest.fixture
def rows_read(plane, monkeypatch):
    """`rows_read(call)` counts the rows that a call takes from the store."""
    with plane.read() as tx:
        kind, counts = type(tx), []
    read = kind.read

    def counting(self, *args, **options):
        counts.append(len(found := read(self, *args, **options)))
        return found

    def measure(call):
        counts.clear()
        call()
        return sum(counts)

    monkeypatch.setattr(kind, "read", counting)
    return measure


def chain(plane, numbers, *, finish=False):
    for n in numbers:
        assert plane.admit(intent(f"c{n}", f"c{n}.py", dependencies=[f"c{n - 1}"] if n else [])).allowed
        if finish:
            plane.complete(f"c{n}")


def test_finished_work_is_not_read(plane, rows_read, monkeypatch):
    monkeypatch.setattr(graph, "RECENT", 3)

    def day(last):
        name = f"after-{last}"
        plane.admit(intent(f"reader-{last}", op("read", "file", f"{name}.py")))
        assert plane.admit(intent(name, f"{name}.py", dependencies=[f"c{last}"])).allowed
        plane.heartbeat(name)
        assert plane.context(name).dependencies and not plane.notices(name)
        assert len(plane.intents(active=True)) == 2 and plane.graph().partial
        for each in (f"reader-{last}", name):
            plane.complete(each)

    chain(plane, range(5), finish=True)
    day(3)
    chain(plane, range(5, 10), finish=True)
    early = rows_read(lambda: day(9))
    chain(plane, range(10, 30), finish=True)
    assert rows_read(lambda: day(29)) == early


def test_the_graph_keeps_old_producers_of_live_work_and_can_show_everything(plane, monkeypatch):
    monkeypatch.setattr(graph, "RECENT", 1)
    chain(plane, range(5), finish=True)
    plane.admit(intent("live", "x.py", dependencies=["c0"]))
    assert [node.intent_id for node in plane.graph().nodes] == ["c0", "c3", "c4", "live"]
    whole = plane.graph(everything=True)
    assert (len(whole.nodes), whole.partial) == (6, False)


def test_a_notice_far_down_a_chain_names_the_root_and_the_nearest_links(plane):
    chain(plane, range(41))
    plane.amend(intent("c0", "other.py"))
    said = plane.notices("c40")[0].payload_json
    assert said["depth"] == 40
    assert said["dependency_chain"] == ["c0", *(f"c{n}" for n in range(10, 41))]


def test_a_crowded_decision_lists_the_most_severe_and_still_binds_every_reader(plane, monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_LISTED", 2)
    for n in range(4):
        plane.admit(intent(f"reader{n}", op("read", "file", "x.py")))
    first = plane.admit(intent("writer", "x.py"))
    assert (first.allowed, len(first.conflicts), len(plane.graph().edges)) == (True, 2, 4)
    assert "2 more overlaps" in first.guidance
    assert plane.admit(intent("second", "x.py")).conflicts[0].existing_intent_id == "writer"
    assert plane.claim("x.py", owner="o", claim_type="scope").incumbent == "agent-writer"


@pytest.mark.parametrize("pattern", ["x.py", "*a" * 400 + "[{}]"])
def test_too_many_pairs_are_refused(plane, monkeypatch, pattern):
    monkeypatch.setattr(reservations, "MAX_PAIRS", 20)
    plane.admit(intent("a", *[pattern.format("b")] * 5))
    with pytest.raises(InvalidInput, match="20 pairs"):
        plane.admit(intent("b", *[pattern.format("c")] * 5))


def test_the_longest_globs_are_compared_exactly():
    stars, folders = "*a" * 510, "**/a/" * 200
    assert globs.overlap(stars + "[b]", stars + "[bc]") and not globs.overlap(stars + "[b]", stars + "[c]")
    assert globs.covers(folders + "?", "a/" * 200 + "x") and not globs.covers(folders + "?", "a/" * 199 + "x")


def test_a_folder_name_too_long_for_the_disk_is_just_a_pattern(plane):
    assert plane.admit(intent("a", "a" * 900 + "/*/x")).allowed


def test_a_name_that_too_many_files_mention_needs_its_class_or_file(plane, repo, monkeypatch):
    monkeypatch.setattr(places, "MAX_SEARCHED", 3)
    base = commit(repo, {f"m{n}.py": f"class C{n}:\n    def get(self): ...\n" for n in range(6)})
    with pytest.raises(InvalidInput, match="6 files mention get"):
        plane.claim("get", owner="o")
    for number, name in enumerate(["C0.get", "m1.py::C1.get", "m2.C2.get"]):
        assert plane.claim(name, owner="o").granted
        assert not plane.admit(intent(f"i{number}", f"m{number}.py", base=base)).allowed


@pytest.mark.parametrize(
    ("kind", "shape", "first"),
    [(list, list, "[2]"), (dict, lambda items: {f"k{n}": item for n, item in enumerate(items)}, "['k2']")],
)
def test_only_the_first_faults_of_a_long_collection_are_explained(kind, shape, first):
    looked = []

    @attrs.frozen
    class Item:
        size: int
        reshape = staticmethod(lambda data: looked.append(data) or data)

    with pytest.raises(InvalidInput) as refusal:
        load(shape([{"size": 1}] * 2 + [{}] * 10_000), list[Item] if kind is list else dict[str, Item])
    assert refusal.value.message.startswith(f"invalid input: {first}.size: this field is required")
    assert refusal.value.message.count("required") == 5 and len(looked) < 30
