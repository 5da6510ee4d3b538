"""Work that a forge has squashed, and an undo that a protected branch takes only as a pull request."""

import pytest

from tests.pr.conftest import BASE, forge, function, mock, start  # noqa: F401
from tests.support import git, write
from tests.work.routes import own_paths

pytestmark = pytest.mark.one_store


def test_one_of_a_squashed_batch(plane, mock, forge, start):  # noqa: F811
    for name in ("ann", "bob"):
        start(name, {"lib.py": BASE + function(name)})
    plane.pr(["ann", "bob"], batch=True)
    mock.merge(1, "squash", delete_branch=True)
    plane.pr()

    assert "--pr" in plane.undo("ann", push=True).hint
    assert plane.undo("ann", pr=True).url
    mock.push("main", {"later.md": "later\n"})
    plane.pr()
    mock.merge(2, "squash", delete_branch=True)
    plane.pr()

    assert mock.read("lib.py") == (BASE + function("bob")).strip()
    assert plane.undo("ann", pr=True).result == "already_undone" and own_paths(plane, "ann") == ["lib.py"]
    plane.pr()
    assert len(mock.requests) == 2
    plane.pr(["ann"])
    mock.merge(3, "squash")
    plane.pr()
    assert "def ann" in mock.read("lib.py") and own_paths(plane, "ann") == []
    assert plane.undo("ann", dry_run=True).files == ("lib.py",)


def test_mended_work_is_rebuilt_with_no_question(plane, mock, forge, start):  # noqa: F811
    ann = start("ann", {"ann.py": BASE, "test_ann.py": "assert True\n"})
    plane.pr(["ann"])
    assert "in review" in str(plane.clean().kept)
    mock.merge(1, "squash", delete_branch=True)
    plane.pr()
    plane.undo("ann", pr=True)
    mock.merge(2, "squash", delete_branch=True)
    plane.pr()
    plane.undo("ann", pr=True)
    assert plane.sync(agent="ann").synced
    write(ann, {"ann.py": BASE + function("mended")})
    plane.pr(["ann"])
    mock.push("main", {"later.md": "later\n"})
    assert [each.result for each in plane.pr().results] == ["updated"]


def test_a_local_undo_is_refused_where_work_goes_by_request(plane, mock, start):  # noqa: F811
    start("ann", {"ann.py": BASE})
    mock.push("interlock/undo-ann", {"old.md": "an earlier undo\n"}, start="main")
    plane.pr(["ann"])
    mock.merge(mock.add_request("interlock/ann").number, "squash")
    plane.pr()
    refused = plane.undo("ann")
    assert refused.is_refused and "`interlock undo ann --pr`" in refused.hint
    assert git(plane.cwd, "rev-parse", "main") == mock.tip()
    start("bob", {"bob.py": BASE})
    plane.land(["bob"])
    assert "origin/main still has it" in plane.undo("ann").hint
    branch = plane.undo("ann", pr=True).branch
    assert (branch, mock.tree(branch)) == ("interlock/undo-ann-2", mock.tested()[-1])
