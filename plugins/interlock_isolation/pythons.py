"""Python environments, and what they record of the checkouts that are installed in them."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from interlock_isolation.places import Checkouts, Kind, Place, children, is_python_environment, links_in

STARTUP = Path(__file__).with_name("startup")
CHECKOUTS = "INTERLOCK_CHECKOUTS"  # tells the `sitecustomize` there what to redirect; empty turns it off
# Without mounts, editable installs are redirected through PYTHONPATH, which these replace or ignore.
DROPS_PYTHONPATH = re.compile(
    r"\bPYTHONPATH *:?=(?!\S*\$[{(]?PYTHONPATH)|(unset|-u) PYTHONPATH|\benv -i\b"
    r"|(?<!grep)(?<!sed)\s-[IE]\s|(?i:python)\S*( +-[A-Za-z]+)* +-[BbOqSsu]*[IE]"
)
_HOOK = "_interlock_redirect"
_RECORD = re.compile(r".*\.(pth|egg-link)|_.*editable.*\.py")
_RECORDED_PATH = re.compile(r"""^(/.*?)\s*$|['"](/[^'"\n]+)['"]""", re.MULTILINE)


def site_folders(prefix: Path) -> list[Path]:
    pythons = (each.path for each in children(prefix / "lib") if each.name.startswith("py"))
    sites = (f"{python}/{name}" for python in pythons for name in ("site-packages", "dist-packages"))
    return [Path(os.path.realpath(each)) for each in sites if os.path.isdir(each)]


def sites_in_reach(env: Mapping[str, str]) -> list[Path]:
    """The package folders of every Python that a command may start by name."""
    home = Path(os.path.expanduser("~"))
    prefixes = [Path(env.get(name, "")) for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE")]
    for folder in map(Path, os.get_exec_path(env)):
        prefixes.append(folder.parent)
        if folder.name == "shims":  # of pyenv, asdf or mise
            prefixes += [*folder.parent.glob("versions/*"), *folder.parent.glob("installs/python/*")]
    prefixes += [home / ".local", *home.glob("Library/Python/*")]
    found = (site for each in dict.fromkeys(prefixes) if each.is_absolute() for site in site_folders(each))
    return list(dict.fromkeys(found))


def own_sites(checkouts: Checkouts) -> list[Path]:
    """The package folders of the environments at the top of the checkout under test, or in its git folder."""
    own = checkouts.own
    folders = (Path(entry.path) for top in (own.root, own.git_dir) for entry in children(top))
    sites = (site for folder in filter(is_python_environment, folders) for site in site_folders(folder))
    return list(filter(checkouts.is_own, sites))


def _read(path: Path | str) -> str:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.read())
    return ""


def _records(site: Path) -> list[Path]:
    """The files by which editable installs name their source."""
    names = (entry.name for entry in children(site) if _HOOK not in entry.name)
    return [site / name for name in names if _RECORD.fullmatch(name)]


def editable_sources(checkouts: Checkouts, site: Path) -> list[Place]:
    """The code of other checkouts that a package folder imports."""
    paths = list(links_in(site, 1))
    for record in _records(site):
        for path in (Path(line or quoted) for line, quoted in _RECORDED_PATH.findall(_read(record))):
            # Setuptools' strict mode names a folder of links, one for each file.
            paths += links_in(path, 2) if path.name.startswith("__editable__") else [path]
    places = filter(None, map(checkouts.place, paths))
    return list(dict.fromkeys(each for each in places if each.kind in (Kind.SOURCE, Kind.BUILT)))


def _built_from(checkouts: Checkouts, info: Path) -> Path | None:
    """Where an installed distribution's project is in the checkout under test, unless it is editable."""
    root = checkouts.own.root
    if not (text := _read(f"{info}/direct_url.json")):  # a release, which another package may depend on
        name = info.name.partition("-")[0].lower()
        packages = (f"{root}/{top}/{name}/__init__.py" for top in ("src", "."))
        return root if any(map(os.path.exists, packages)) else None
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        origin = json.loads(text)
        folder = Path(unquote(origin["url"].removeprefix("file://")))
        if place := checkouts.place(folder):
            folder = root / (place.relative if place.kind is Kind.SOURCE else place.relative.parent.parent)
        if folder.is_relative_to(root) and not origin.get("dir_info", {}).get("editable"):
            return folder
    return None


def installed_copies(checkouts: Checkouts, site: Path) -> Iterator[tuple[Path, Path]]:
    """Each installed copy of a package of the project, with its source in the checkout under test."""
    for info in (site / entry.name for entry in children(site) if entry.name.endswith(".dist-info")):
        if not (folder := _built_from(checkouts, info)):
            continue
        files = (line.partition(",")[0] for line in _read(info / "RECORD").splitlines())
        for name in sorted({file.partition("/")[0] for file in files if file.endswith(".py")} - {".."}):
            sources = (folder / parent / name for parent in ("src", "", "lib", "python"))
            if source := next(filter(os.path.exists, sources), None):
                yield site / name, source


def add_redirection(checkouts: Checkouts, site: Path) -> None:
    """Have a checkout's own environment redirect imports, whatever variables its Python is started with."""
    roots = [str(each) for each in (checkouts.own.root, *checkouts.listed)]
    (site / f"{_HOOK}.py").write_bytes((STARTUP / "sitecustomize.py").read_bytes())
    # Python reads `.pth` files by name, and this one must come after all that add paths.
    (site / f"~~{_HOOK}.pth").write_text(f"import {_HOOK}; {_HOOK}.install({roots!a})\n")


@contextmanager
def editable_installs_kept(checkouts: Checkouts, sites: Iterable[Path]) -> Iterator[None]:
    """Undo it if a command such as `pip install -e .` aims the user's environment at this checkout."""
    own = checkouts.own
    users = [site for site in sites if not checkouts.is_own(site)]
    before = {record: _read(record) for site in users for record in _records(site)}
    mention = re.compile(rf"{re.escape(str(own.root))}(?![\w.-])")
    try:
        yield
    finally:
        for record in (record for site in users for record in _records(site)):
            if (now := _read(record)) != before.get(record) and mention.search(now):
                text = before.get(record) or mention.sub(lambda _: str(own.main_root), now)
                record.write_bytes(os.fsencode(text))
