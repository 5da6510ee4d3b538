import pytest

from interlock import Plane
from interlock_git.remote import ContainsSecret, Remote
from interlock_git.repo import repo_of
from tests.support import commit, git

TOKEN = "ghp_" + "iK2ZWeqhFWCEPyYngFb51yBMWXaSCrUZoL8g"
REF = "refs/interlock/snapshots/ann"


@pytest.mark.one_store
@pytest.mark.parametrize("disabled", ["no:memory", "no:secrets"])
def test_a_push_is_scanned_whichever_plugins_are_enabled(repo, tmp_path, disabled):
    git(tmp_path, "init", "-q", "--bare", "origin.git")
    git(repo, "remote", "add", "origin", str(tmp_path / "origin.git"))
    harmless, leaking = commit(repo, {"a.py": "A = 1\n"}), commit(repo, {"a.py": f'TOKEN = "{TOKEN}"\n'})
    with Plane.open(repo=repo, plugins=[disabled]) as plane:
        remote = Remote(plane, repo_of(plane), "origin")
        remote.share(REF, harmless, "the work")
        with pytest.raises(ContainsSecret, match=r"a\.py"):
            remote.share(REF, leaking, "the work")
    assert git(tmp_path / "origin.git", "rev-parse", REF) == harmless
