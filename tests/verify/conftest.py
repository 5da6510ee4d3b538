import pytest

from tests.support import commit, git, intent, write


class Bench:
    """A repository in which an intent is admitted, worked on and verified."""

    def __init__(self, plane, repo):
        self.plane, self.repo = plane, repo

    def base(self, files):
        return commit(self.repo, files)

    def admit(self, *operations, name="a", **more):
        more.setdefault("base", git(self.repo, "rev-parse", "HEAD"))
        decision = self.plane.admit(intent(name, *operations, **more))
        assert decision.allowed, decision.guidance

    def report(self, files=(), name="a", **options):
        write(self.repo, dict(files))
        return self.plane.verify_git(name, **options)

    def errors(self, files=(), name="a", **options):
        """The error findings after writing `files`, as sorted (code, path) pairs."""
        found = self.report(files, name, **options).errors
        return sorted(((finding.code, finding.path) for finding in found), key=str)

    def manifest(self, name, files):
        """The manifest of `files`, which are then put back."""
        write(self.repo, files)
        manifest = self.plane.collect_git(name)
        git(self.repo, "add", "-A")
        git(self.repo, "reset", "-q", "--hard")
        return manifest


@pytest.fixture
def bench(plane, repo):
    return Bench(plane, repo)
