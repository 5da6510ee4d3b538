"""The remote that requests go to, and its forge."""

from interlock import Plane
from interlock_forge.forge import Forge
from interlock_git.remote import Remote, git_settings
from interlock_git.repo import repo_of

PREFIX = "interlock/"  # of the branches that `pr` pushes


def remote_for_requests(plane: Plane) -> Remote:
    return Remote(plane, repo_of(plane).main, git_settings(plane).remote or "origin")


def forge_of(remote: Remote) -> Forge | None:
    """Plugins are shown the URL as `insteadOf` rewrites it, and then as it is configured."""
    hook = remote.plane.host.hook.interlock_forge
    return next(filter(None, (hook(plane=remote.plane, url=url) for url in remote.urls())), None)
