import pytest

from tests.support import write

WIDGET = "class Widget:\n    def draw(self): ...\n"


@pytest.mark.parametrize(
    "source",
    [("x = 1\n" * 120_000 + WIDGET).encode(), WIDGET.encode("utf-16"), b'x = """\n' + WIDGET.encode()],
    ids=["too-large", "utf-16", "syntax-error"],
)
def test_verify_merge_does_not_pass_a_file_that_it_could_not_read(plane, repo, source):
    (repo / "a.py").write_bytes(source)
    plane.claim("Gadget", owner="ann")
    plane.claim("other.py::Widget", owner="ann")
    assert plane.verify_merge(["a.py"], owner="bob").clean
    plane.release("ann")
    plane.claim("Widget.draw", owner="ann")
    [collision] = plane.verify_merge(["a.py"], owner="bob").collisions
    assert collision.incumbent == "ann"
    assert plane.verify_merge(["a.py"], owner="ann").clean


def test_a_mention_is_no_collision_in_a_file_that_parses(plane, repo):
    write(repo, {"a.py": "print(Widget())\n", "b.py": "print(Widget(\n"})
    plane.claim("Widget", owner="ann")
    assert plane.verify_merge(["a.py"], owner="bob").clean
    [collision] = plane.verify_merge(["b.py"], owner="bob").collisions
    assert collision.guidance.startswith("b.py does not parse, and may define Widget.")
