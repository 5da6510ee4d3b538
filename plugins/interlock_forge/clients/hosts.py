"""Which forge a remote's URL leads to."""

import os
import re
import shutil
from collections.abc import Callable

import attrs

from interlock import Plane
from interlock.processes import supervise
from interlock_forge.clients.api import GH, GLAB, Api, Client
from interlock_forge.clients.github import GitHub
from interlock_forge.clients.gitlab import GitLab
from interlock_forge.forge import Forge
from interlock_forge.settings import forge_settings

_FORGES: dict[Client, Callable[[Api, str, bool], Forge]] = {GH: GitHub, GLAB: GitLab}
_HOST = r"(?P<host>\w[\w.-]*)"
_URL = re.compile(rf"(?P<scheme>[a-z+]+)://(?:[^/]*@)?{_HOST}(?::\d*)?/(?P<path>.*)", re.ASCII)
_SCP = re.compile(rf"(?:[^/:]*@)?{_HOST}:(?!//)(?P<path>.*)", re.ASCII)
_PATH = re.compile(r"(?!.*(?:^|/)\.\.?(?:/|$))[\w.+-]+(?:/[\w.+-]+)+", re.ASCII)
_OTHER_NAMES = {
    "ssh.github.com": "github.com",
    "www.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "www.gitlab.com": "gitlab.com",
}


@attrs.frozen
class Address:
    host: str
    path: str  # such as "team/project", or "group/subgroup/project"
    ssh: bool


def parse_url(url: str) -> Address | None:
    """None for a folder, or for anything else that cannot be a repository on a forge."""
    if not (found := _URL.fullmatch(url) or _SCP.fullmatch(url)):
        return None
    scheme = found.groupdict().get("scheme", "ssh")
    path = found["path"].strip("/").removesuffix(".git")
    if scheme == "file" or not _PATH.fullmatch(path):
        return None
    return Address(found["host"], path, "ssh" in scheme)


def _names(address: Address) -> list[str]:
    """The URL's host and, as that may be an alias, what ssh's settings make of it."""
    names = [address.host]
    if address.ssh and not any(client.is_named(address.host.lower()) for client in _FORGES):
        _, settings, _ = supervise(["ssh", "-G", address.host], None, os.environ, 10, capture=True)
        names += re.findall(rf"^hostname {_HOST}$", settings, re.MULTILINE | re.ASCII)
    return list(dict.fromkeys(_OTHER_NAMES.get(name.lower(), name.lower()) for name in names))


def forge_at(plane: Plane, url: str) -> Forge | None:
    """A host's name alone is no reason to call it: the client would send it any token in the environment."""
    kind, address = forge_settings(plane).kind, parse_url(url)
    if kind == "none" or address is None:
        return None
    hosts = _names(address)
    apis = [Api(client, host) for host in hosts for client in _FORGES if kind in (None, client.kind)]
    api = next((each for each in apis if each.client.is_named(each.host)), None) or next(
        (each for each in apis if each.has_account()), apis[-1] if kind else None
    )
    if api:
        return _FORGES[api.client](api, address.path, forge_settings(plane).ci)
    for each in apis:
        if each.client.kind in each.host.split("."):
            raise each.not_logged_in() if shutil.which(each.client.program) else each.no_client()
    return None
