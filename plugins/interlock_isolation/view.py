"""The mounts that show the checkout under test at the path of every other checkout.

The command still runs in its own folder, and each other path holds links to that. So a file has one real
path, and what is handed to a daemon outside the mounts, as in `docker run -v $PWD:/app`, holds there too.
"""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from interlock.sandbox import Access, Bind
from interlock_isolation.places import Checkouts, Kind, children, is_python_environment


def _link_children(folder: Path, source: Path) -> None:
    folder.mkdir()
    for entry in children(source):
        (folder / entry.name).symlink_to(entry.path)


def _make_room(links: Path, relative: Path, *, is_folder: bool) -> None:
    """Put a mount point among the links. A link on the way to it becomes a folder of links."""
    for step in (links / parent for parent in reversed(relative.parents)):
        if step.is_symlink():
            source = step.readlink()
            step.unlink()
            _link_children(step, source)
        step.mkdir(exist_ok=True)
    if (point := links / relative).is_symlink():
        point.unlink()
    if is_folder:
        point.mkdir(exist_ok=True)
    else:
        point.touch()


def _still_shown(checkouts: Checkouts, other: Path) -> Iterator[tuple[Path, Access]]:
    """The untracked files of another checkout that are not its code, and that commands may need."""
    for relative in checkouts.untracked(other):
        kind, path = checkouts.kind(other, relative), other / relative
        is_missing = not os.path.lexists(checkouts.own.root / relative)
        holds_packages = path.name == "node_modules" or is_python_environment(path)
        if holds_packages or (kind is Kind.INSTALLED and is_missing and len(relative.parts) == 1):
            yield relative, Access.DISCARD if holds_packages else Access.WRITE
        elif kind is Kind.DATA and is_missing and len(relative.parts) == 1:
            yield relative, Access.WRITE
        elif kind is Kind.BUILT:  # the links of an editable install are no code of their own
            names = (entry.name for entry in children(path) if entry.name.startswith("__editable__"))
            yield from ((relative / name, Access.READ) for name in names)


def _cover(checkouts: Checkouts, other: Path, links: Path, shown: dict[Path, Access]) -> Iterator[Bind]:
    _link_children(links, checkouts.own.root)
    yield Bind(links, other, Access.WRITE)
    for relative, access in sorted(shown.items()):
        if (path := other / relative).is_symlink():
            _make_room(links, relative, is_folder=False)
            (links / relative).unlink()
            (links / relative).symlink_to(path.readlink())
        elif path.exists():
            _make_room(links, relative, is_folder=path.is_dir())
            yield Bind(path, path, access)


def binds(checkouts: Checkouts, folder: Path, named: Collection[Path], as_is: Collection[Path]) -> list[Bind]:
    """`folder` is empty and takes the links. `named` is the paths that the command or its variables hold.

    The top-level entry that holds a path of `as_is` stays the other checkout's own.
    """
    own, found = checkouts.own, list[Bind]()
    is_scratch = own.root not in checkouts.listed
    needed = {own.common_dir: Access.READ if is_scratch else Access.WRITE}
    needed |= {own.root: Access.WRITE, own.git_dir: Access.WRITE}
    places = list(filter(None, map(checkouts.place, named)))
    _link_children(plain := folder / "plain", own.root)
    for number, other in enumerate(sorted(filter(Path.is_dir, checkouts.others))):
        used = [place for place in places if place.checkout == other]
        shown = dict(_still_shown(checkouts, other)) if used or other == own.main_root else {}
        for place in used:
            is_code = place.kind in (Kind.SOURCE, Kind.BUILT)
            is_shown = checkouts.is_gits(other, place.relative) or shown.keys() & place.relative.parents
            if not (is_code or is_shown):
                shown.setdefault(place.relative, Access.WRITE)
        inside = (path.relative_to(other) for path in as_is if other in path.parents)
        shown |= {Path(path.parts[0]): Access.READ for path in inside}
        shown |= {path.relative_to(other): how for path, how in needed.items() if other in path.parents}
        # A worktree that lies in this checkout needs a mount point, which a later turn covers.
        shown |= {each.relative_to(other): Access.READ for each in checkouts.others if other in each.parents}
        if shown:
            found += _cover(checkouts, other, folder / str(number), shown)
        else:
            found.append(Bind(plain, other, Access.WRITE))
    return found
