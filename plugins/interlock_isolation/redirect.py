"""Aims variables and symbolic links at the checkout under test, where they lead into another."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from interlock_git.scratch import untracked_paths
from interlock_isolation.places import Checkouts, Kind, Place, children, is_build_folder, links_in

_SEARCH_PATH = re.compile(r"\w*PATH|PERL5LIB|RUBYLIB")
SYSTEM_FOLDERS = frozenset({"/bin", "/sbin", "/usr/bin", "/usr/sbin"})
_CACHES = (".cache", ".vite", ".tmp")  # in node_modules
_CARGO_FOLDERS = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
_CARGO_SETTING = re.compile(rb"""^[^#\n]*\b(target|build)-dir\s*=\s*["'](.*)""", re.MULTILINE)


def _mirrors(checkouts: Checkouts) -> Path:
    return checkouts.own.git_dir / "interlock-mirrors"


def builds_folder(checkouts: Checkouts) -> Path:
    """Stands in for build folders that checkouts share. It lasts, so that builds stay incremental."""
    return checkouts.own.git_dir / "interlock-builds"


def forget_redirections(checkouts: Checkouts) -> None:
    shutil.rmtree(_mirrors(checkouts), ignore_errors=True)


def _package_links(folder: Path) -> Iterator[Path]:
    """The links that a package manager makes: `lib`, `@scope/lib` and `.bin/tool`."""
    for entry in children(folder):
        if entry.is_symlink():
            yield Path(entry.path)
        elif entry.name.startswith("@") or entry.name == ".bin":
            yield from links_in(Path(entry.path), 1)


def links_to_code(checkouts: Checkouts, folder: Path) -> dict[Path, Place]:
    """The links in a folder of packages or programs that lead to another checkout's own code."""
    # Homebrew has thousands of links, and resolving them all would be slow.
    links = (link for link in _package_links(folder) if "/Cellar/" not in os.readlink(link))
    places = {link: checkouts.place(link) for link in links}
    return {link: to for link, to in places.items() if to and to.kind in (Kind.SOURCE, Kind.BUILT)}


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(target)


def _mirror(checkouts: Checkouts, folder: Path, *, whole: bool) -> Path | None:
    """A folder with those links, aimed at the checkout under test. If `whole`, it links all the rest too."""
    links = {} if str(folder) in SYSTEM_FOLDERS else links_to_code(checkouts, folder)
    if not (links or whole):
        return None
    mirror = _mirrors(checkouts) / folder.relative_to(folder.anchor)
    mirror.mkdir(parents=True, exist_ok=True)
    for link, place in links.items():
        _link(mirror / link.relative_to(folder), checkouts.own.root / place.relative)
    for inner in {folder, *(link.parent for link in links)} if whole else ():
        for entry in children(inner):
            if not entry.name.startswith(_CACHES):
                _link(mirror / inner.relative_to(folder) / entry.name, Path(entry.path))
    return mirror


def _search_entries(checkouts: Checkouts, entry: str) -> Iterator[Path | str]:
    """What takes the place of one folder in a search path."""
    place = checkouts.place(entry)
    if place and place.kind is Kind.SOURCE:
        yield checkouts.own.root / place.relative
        return
    is_built = place and place.kind is Kind.BUILT
    if place and (is_built or "node_modules" in place.relative.parts):
        yield checkouts.own.root / place.relative
    is_outside = os.path.isabs(entry) and not Path(entry).is_relative_to(checkouts.own.git_dir)
    if is_outside and (mirror := _mirror(checkouts, Path(os.path.realpath(entry)), whole=False)):
        yield mirror
    if not is_built:
        yield entry


def _value(checkouts: Checkouts, name: str, value: str) -> str:
    if _SEARCH_PATH.fullmatch(name):
        entries = (each for entry in value.split(os.pathsep) for each in _search_entries(checkouts, entry))
        return os.pathsep.join(map(str, entries))
    place = checkouts.place(value)
    is_code = place and place.kind in (Kind.SOURCE, Kind.BUILT)
    return str(checkouts.own.root / place.relative) if place and is_code else value


def shared_cargo_settings(root: Path, env: Mapping[str, str]) -> list[str]:
    """The variables that would override a build folder which is the same for every checkout."""
    shared = [name for name in _CARGO_FOLDERS if env.get(name, "").startswith(("/", ".."))]
    home = Path(env.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
    for folder in (home, *(each / ".cargo" for each in (root, *root.parents))):
        for file in (folder / "config.toml", folder / "config"):
            with suppress(OSError):
                for kind, value in _CARGO_SETTING.findall(file.read_bytes()):
                    if folder.parent != root or value.startswith((b"/", b"..")):
                        shared.append("CARGO_TARGET_DIR" if kind == b"target" else "CARGO_BUILD_BUILD_DIR")
    return shared


def redirected_variables(checkouts: Checkouts, env: Mapping[str, str]) -> dict[str, str]:
    """Those of `env` that must change, with their new values."""
    new = {name: _value(checkouts, name, value) for name, value in env.items() if "/" in value}
    # Cargo and Python judge by time stamps, so they would take another tree's output for this one's.
    for name in shared_cargo_settings(checkouts.own.root, env):
        (folder := builds_folder(checkouts) / "cargo").mkdir(parents=True, exist_ok=True)
        new[name] = str(folder)
    if "PYTHONPYCACHEPREFIX" in env:
        new["PYTHONPYCACHEPREFIX"] = str(_mirrors(checkouts) / "bytecode")
    return {name: value for name, value in new.items() if value != env.get(name)}


def _new_target(checkouts: Checkouts, link: Path) -> Path | None:
    root, real = checkouts.own.root, Path(os.path.realpath(link))
    place = checkouts.place(link)
    if checkouts.is_own(real):
        return None
    if real.is_dir() and is_build_folder(link.name) and place and place.kind is Kind.BUILT:
        (own := builds_folder(checkouts) / link.relative_to(root)).mkdir(parents=True, exist_ok=True)
        return own
    if place and place.kind in (Kind.SOURCE, Kind.BUILT):
        return None if root / place.relative == link else root / place.relative
    is_shared = link.name == "node_modules" and (place or links_to_code(checkouts, real))
    return _mirror(checkouts, real, whole=True) if is_shared else None


def untracked_links(root: Path) -> Iterator[Path]:
    """The links among a checkout's untracked files, as deep as package managers put them."""
    for path in (root / name for name in untracked_paths(root)):
        if path.is_symlink():
            yield path
        else:
            yield from _package_links(path) if path.name == "node_modules" else links_in(path, 3)


def redirect_links(checkouts: Checkouts) -> None:
    """Rewrite the untracked links that lead to another checkout's code. Only for a scratch checkout."""
    for link in list(untracked_links(checkouts.own.root)):
        if target := _new_target(checkouts, link):
            link.unlink()
            link.symlink_to(target)
