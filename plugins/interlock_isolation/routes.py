"""Finds the ways by which commands could still load another checkout's code."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import attrs

from interlock_git.repo import Repo
from interlock_git.scratch import untracked_paths
from interlock_isolation import pythons
from interlock_isolation.places import Checkouts, Kind, Place, children, is_python_environment
from interlock_isolation.redirect import (
    links_to_code,
    mirrored_packages,
    shared_cargo_settings,
    untracked_links,
)

_RECIPES = {
    "make": ("Makefile", "GNUmakefile", "makefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml",),
    "rake": ("Rakefile",),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
} | dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",))
_PYTHON_COMMANDS = ("bin/python", "bin/python3", "bin/activate", "bin/pytest")
_PROSE = (".md", ".rst", ".adoc")
_WORD = re.compile(r"[\w./~@+-]+")
_OUTPUT = re.compile(rf"> *{_WORD.pattern}")  # a log may name any checkout, and is not run
_PACKAGED = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/opt/homebrew", "/nix", "/System")
_MAX_SCRIPT_BYTES = 1 << 16
_DEPTH = 3  # a command names a recipe, which names a script, which names another


@attrs.frozen
class Route:
    """A way to load `origin` in place of `source`, which is a path in the checkout under test."""

    source: Path
    origin: Path
    checkout: Path | None  # that holds `origin`; None for a copy that was installed
    how: str
    mend: str
    is_certain: bool = False  # the commands name it, so they take it even if they read nothing of the tree
    is_python: bool = False


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _MAX_SCRIPT_BYTES:
            return "" if b"\0" in (content := path.read_bytes()) else os.fsdecode(content)
    return ""


def scripts_of(checkout: Repo, commands: Sequence[str], env: Mapping[str, str]) -> dict[Path, str]:
    """The small text files that commands name, and those that these name, with their text."""
    root, found = checkout.root, dict[Path, str]()
    words = {word for command in commands for word in _WORD.findall(_OUTPUT.sub(" ", command))}
    programs = [shutil.which(word, path=env.get("PATH")) for word in words if "/" not in word]
    words |= {*filter(None, programs), *(name for word in words for name in _RECIPES.get(word, ()))}
    for _ in range(_DEPTH):
        paths = {root / os.path.expanduser(word) for word in words}
        texts = {path: _text(path) for path in paths - found.keys() if checkout.git_dir not in path.parents}
        found |= (texts := {path: text for path, text in texts.items() if text})
        inner = (text for path, text in texts.items() if path.suffix not in _PROSE)
        words = {word for text in inner for word in _WORD.findall(text) if "." in word or "/" in word}
    return found


def _to(place: Place, how: str, mend: str) -> Route:
    source = place.relative if place.kind is Kind.SOURCE else Path()
    return Route(source, place.path, place.checkout, how, mend)


def editable_routes(checkouts: Checkouts, sites: Iterable[Path]) -> Iterator[Route]:
    mend = "Install the project in `setup`, or activate that environment and call its commands by name."
    for site in dict.fromkeys(sites):
        for place in pythons.editable_sources(checkouts, site):
            how = f"{site.parents[2]} has an editable install of {place.path}"
            yield attrs.evolve(_to(place, how, mend), is_python=True)


def copy_routes(checkouts: Checkouts, sites: Iterable[Path]) -> Iterator[Route]:
    mend = "Install the project in `setup`, as with `pip install -e .`."
    for site in dict.fromkeys(sites):
        for copy, source in pythons.installed_copies(checkouts, site):
            how = f"{copy} is a copy that was installed earlier"
            yield Route(source.relative_to(checkouts.own.root), copy, None, how, mend, is_python=True)


def named_sites(checkouts: Checkouts, text: str) -> Iterator[Path]:
    """The package folders of the Pythons that a text names by path."""
    relative = (word for word in _WORD.findall(text) if "/bin/" in word and word[0] not in "/~")
    for path in {*checkouts.paths_in(text), *(checkouts.own.root / word for word in relative)}:
        if path.parent.name == "bin":
            yield from pythons.site_folders(path.parent.parent)


def _named_in(checkouts: Checkouts, where: str, text: str) -> Iterator[Route]:
    mend = f"Make that path relative in {where}."
    for place in filter(None, map(checkouts.place, sorted(checkouts.paths_in(text)))):
        if place.kind in (Kind.SOURCE, Kind.BUILT):
            yield _to(place, f"{where} names {place.path}", mend)
        elif "node_modules" in place.relative.parts:
            parts = place.relative.parts
            packages = place.checkout.joinpath(*parts[: parts.index("node_modules") + 1])
            for link, to in links_to_code(checkouts, packages).items():
                yield _to(to, f"{where} names {place.path}, and {link} leads to {to.path}", mend)
    sites = (site for site in named_sites(checkouts, text) if not checkouts.is_own(site))
    yield from editable_routes(checkouts, sites)


def _files_with_paths(checkouts: Checkouts) -> Iterator[Path]:
    """The files of the checkout under test that may name another: some of its own, and those like `.env`."""
    own, home = checkouts.own, os.path.expanduser("~") + os.sep
    words = [str(path).removeprefix(home) for path in checkouts.others]
    for name in (*own.mentioning(None, [*words, *_PYTHON_COMMANDS]), *untracked_paths(own.root)):
        if not name.endswith(_PROSE):
            yield own.root / name


def _wrappers(env: Mapping[str, str]) -> Iterator[Path]:
    """The user's own scripts on PATH, which tests can start by name."""
    for folder in map(Path, os.get_exec_path(env)):
        is_packaged = any(map(folder.is_relative_to, _PACKAGED)) or folder.name in ("shims", ".bin")
        if folder.is_absolute() and not is_packaged and not is_python_environment(folder.parent):
            yield from (Path(entry.path) for entry in children(folder) if not entry.is_symlink())


def named_routes(
    checkouts: Checkouts, commands: Sequence[str], scripts: Mapping[Path, str], env: Mapping[str, str]
) -> Iterator[Route]:
    """Those by a path that is written somewhere, which only mounts can redirect."""
    root = checkouts.own.root
    for command in commands:
        for route in _named_in(checkouts, "the command", command):
            yield attrs.evolve(route, is_certain=not route.is_python)
    for path in dict.fromkeys([*scripts, *_files_with_paths(checkouts)]):
        where = str(path.relative_to(root) if root in path.parents else path)
        for route in _named_in(checkouts, where, scripts.get(path) or _text(path)):
            is_outside = path in scripts and root not in path.parents
            yield attrs.evolve(route, is_certain=is_outside and not route.is_python)
    for path in _wrappers(env):
        if (text := _text(path)) and any(other.name in text for other in checkouts.others):
            yield from (each for each in _named_in(checkouts, str(path), text) if not each.is_python)
    for name, value in env.items():
        if not name.startswith("INTERLOCK_") and name != "_":
            yield from (each for each in _named_in(checkouts, f"${name}", value) if not each.is_python)


def link_routes(checkouts: Checkouts, links: Iterable[Path]) -> Iterator[Route]:
    mend = "Make the link relative, or install the packages in `setup`."
    for link in links:
        place = checkouts.place(link)
        if place and place.kind in (Kind.SOURCE, Kind.BUILT):
            yield _to(place, f"{link} leads to {place.path}", mend)
        elif place and link.name == "node_modules":
            yield from link_routes(checkouts, links_to_code(checkouts, link))


def dependant_routes(checkouts: Checkouts) -> Iterator[Route]:
    """Those by a borrowed package that needs a workspace package, which Node looks for beside it."""
    mend = "Install the packages in `setup`, in place of linking them."
    for folder in mirrored_packages(checkouts):
        links = links_to_code(checkouts, folder)
        names = {f'"{link.relative_to(folder)}"': to for link, to in links.items()}
        for manifest in (*folder.glob("*/package.json"), *folder.glob("@*/*/package.json")) if links else ():
            text = "" if manifest.parent in links else _text(manifest)
            for to in (to for name, to in names.items() if f"{name}:" in text):
                yield _to(to, f"{manifest.parent} depends on {to.path}", mend)


def included_routes(checkouts: Checkouts, included: Iterable[str]) -> Iterator[Route]:
    """Those by build output that was copied from the main checkout."""
    main, mend = checkouts.own.main_root, "Take it out of .worktreeinclude, and build it in `setup`."
    for top in checkouts.untracked(main) & {folder for path in included for folder in Path(path).parents}:
        if checkouts.kind(main, top) is Kind.BUILT and top.name != "__pycache__":
            yield Route(Path(), main / top, main, f".worktreeinclude copies {main / top}", mend)


def routes_from(worktree: Repo, env: Mapping[str, str]) -> list[Route]:
    """The ways by which a command that is run in a worktree with no redirection reaches other checkouts."""
    checkouts = Checkouts(worktree)
    own = [site for site in pythons.own_sites(checkouts) if site.is_relative_to(worktree.root)]
    python = shutil.which("python", path=env.get("PATH")) or shutil.which("python3", path=env.get("PATH"))
    sites = own or (pythons.site_folders(Path(python).parent.parent) if python else [])
    found = [*editable_routes(checkouts, sites), *link_routes(checkouts, untracked_links(worktree.root))]
    for name in ("PATH", "PYTHONPATH", "NODE_PATH"):
        for place in filter(None, map(checkouts.place, env.get(name, "").split(os.pathsep))):
            if place.kind in (Kind.SOURCE, Kind.BUILT):
                found.append(_to(place, f"{name} holds {place.path}", f"Take it out of {name}."))
    if (worktree.root / "Cargo.toml").exists() and shared_cargo_settings(worktree.root, env):
        how, mend = (
            "Cargo builds every checkout in one folder",
            "Unset CARGO_TARGET_DIR and `build.target-dir`.",
        )
        found.append(Route(Path(), worktree.main_root, None, how, mend))
    return found
