"""Installed programs that have the name of one of the project's, and whether a command starts them.

`cargo install` or `make install` leaves a copy on PATH, which no later change to the source reaches.
"""

import json
import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

import attrs

from interlock_git.trees import EXECUTABLE
from interlock_isolation import pythons
from interlock_isolation.places import Checkouts, is_python_environment
from interlock_isolation.redirect import SYSTEM_FOLDERS
from interlock_isolation.routes import text_of

_USUAL_FOLDERS = ("~/.local/bin", "~/bin", "~/.cargo/bin", "~/go/bin", "/usr/local/bin")
_MAKE_INSTALLS = r"^\t[@-]?(?:cp|install|\$[({]INSTALL\w*[)}]) (.*(?i:bin).*)"
# By file name, the parts of the file that name programs, and the names in such a part.
_DECLARATIONS = {
    "CMakeLists.txt": (r"add_executable\s*\(\s*([\w.-]+)", r".+"),
    "meson.build": (r"\bexecutable\s*\(\s*'([\w.-]+)", r".+"),
} | dict.fromkeys(("setup.py", "setup.cfg"), (r"(?s)console_scripts(.*)", r"([\w.-]+) *= *[\w.]+:\w"))
_DECLARATIONS |= dict.fromkeys(("Makefile", "GNUmakefile"), (_MAKE_INSTALLS, r"(\w[\w.-]*)(?=\"? |\"?$)"))
_NAMED_BY_PATH = re.compile(r"(?:.*/)?(?:src/bin/([^/]+?)(?:/main)?\.rs|([^/]+)/main\.go)")
_PROGRAM_NAME = re.compile(r"\w[\w.-]*")
_IN_EVERY_RUST_PROGRAM = "/rustc/"


def _expanded(makefile: str) -> str:
    values = dict(re.findall(r"^((?!INSTALL)\w+) *[:?]?= *(.*)", makefile, re.MULTILINE))
    return re.sub(r"\$[({](\w+)[)}]", lambda found: values.get(found[1], found[0]), makefile)


def _named_in_manifest(name: str, text: str) -> list[str]:
    if name == "package.json":
        programs = (package := json.loads(text)).get("bin", {})
        return [package["name"].rpartition("/")[2]] if isinstance(programs, str) else list(programs)
    table = tomllib.loads(text)
    if name == "Cargo.toml":
        return [each.get("name", "") for each in (table.get("package", {}), *table.get("bin", ()))]
    holders = (table.get("project", {}), table.get("tool", {}).get("poetry", {}))
    return [script for each in holders for script in each.get("scripts", {})]


def declared_in(root: Path, path: str) -> Iterator[str]:
    """The programs that one file of the project says it builds."""
    name = path.rpartition("/")[2]
    if name.endswith((".rs", ".go")) and (by_path := _NAMED_BY_PATH.fullmatch(path)):
        yield by_path[1] or by_path[2]
    elif name == "go.mod":
        yield from re.findall(r"^module\s+(?:\S*?/)??([\w.-]+)(?:/v\d+)?\s*$", text_of(root / path), re.M)
    elif name in _DECLARATIONS:
        text, (parts, names) = text_of(root / path), _DECLARATIONS[name]
        for part in re.findall(parts, _expanded(text) if "akefile" in name else text, re.MULTILINE):
            yield from re.findall(names, part, re.MULTILINE)
    elif name in ("Cargo.toml", "package.json", "pyproject.toml"):
        with suppress(OSError, ValueError, TypeError, AttributeError, KeyError):  # its own tool will say why
            text = (root / path).read_text("utf-8-sig")
            yield from filter(_PROGRAM_NAME.fullmatch, _named_in_manifest(name, text))


def _version(path: Path) -> tuple[int, ...]:
    """Unlike `file_version`, without the change time, which moves when the program is watched for reads."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return ()


@attrs.frozen
class Program:
    path: Path
    manifest: str  # the tree's file that declares a program of this name, if any
    script: str  # the tree's executable file of this name, if any
    _version: tuple[int, ...]

    @property
    def is_reinstalled(self) -> bool:
        return _version(self.path) != self._version

    def is_old_copy(self, checkouts: Checkouts) -> bool:
        """Whether it is surely the project's. A namesake or a wrapper script is not."""
        own, real = checkouts.own, self.path.resolve()
        try:
            content = real.read_bytes()
        except OSError:
            return False
        if not content.startswith(b"#!"):
            return bool(self.manifest) and os.fsencode(self._mark(own.root)) in content
        is_package = "node_modules" in real.parts or is_python_environment(real.parent.parent)
        if self.manifest and is_package and self.path.is_symlink():  # as npm, pipx and uv install them
            return True
        if not self.script or os.fsdecode(content) == text_of(own.root / self.script):
            return False
        blob = own.text("hash-object", "--no-filters", "--", str(real))
        return not own.run("cat-file", "-e", blob, ok=(0, 1)).returncode

    def _mark(self, root: Path) -> str:
        """What a compiled program holds if it was built from such a source."""
        if self.manifest.endswith((".go", "go.mod")):
            texts = (text_of(root / folder / "go.mod") for folder in PurePosixPath(self.manifest).parents)
            return next((found[1] for text in texts if (found := re.search(r"module\s+(\S+)", text))), "")
        return _IN_EVERY_RUST_PROGRAM if self.manifest.endswith((".rs", "Cargo.toml")) else ""


def _is_redirected(checkouts: Checkouts, program: Path) -> bool:
    real = program.resolve()
    sites = pythons.site_folders(real.parent.parent) if is_python_environment(real.parent.parent) else []
    is_editable = any(pythons.editable_sources(checkouts, site) for site in sites)
    return is_editable or checkouts.is_own(real) or checkouts.place(real) is not None


def installed_programs(checkouts: Checkouts, files: Mapping[str, str]) -> list[Program]:
    """`files` has the mode of each of the tree's."""
    root = checkouts.own.root
    scripts = {PurePosixPath(path).stem: path for path, mode in files.items() if mode == EXECUTABLE}
    scripts |= {PurePosixPath(path).name: path for path in scripts.values()}
    declared = {name: path for path in files for name in declared_in(root, path)}
    folders = dict.fromkeys([*os.get_exec_path(), *map(os.path.expanduser, _USUAL_FOLDERS)])
    found = []
    # A project's `scripts/test`, or its own `sort`, is not what the system has by that name.
    for folder in (each for each in folders if os.path.isabs(each) and each not in SYSTEM_FOLDERS):
        for name in scripts | declared:
            path = Path(folder, name)
            if os.access(path, os.X_OK) and path.is_file() and not _is_redirected(checkouts, path):
                found.append(Program(path, declared.get(name, ""), scripts.get(name, ""), _version(path)))
    return found


def starts_folder(checkouts: Checkouts) -> Path:
    """Commands must be able to write here."""
    return checkouts.own.git_dir / "interlock-starts"


def noting_starts(checkouts: Checkouts, programs: list[Program], search_path: str) -> str:
    """A search path with a script in front of each program, which notes that it was started."""
    shutil.rmtree(top := starts_folder(checkouts), ignore_errors=True)
    folders = search_path.split(os.pathsep)
    for number, program in enumerate(programs):
        places = [at for at, folder in enumerate(folders) if Path(folder) == program.path.parent]
        if not places:
            continue
        (script := top / str(number) / program.path.name).parent.mkdir(parents=True)
        note, real = (shlex.quote(str(each)) for each in (top / f"{number}.started", program.path))
        script.write_bytes(os.fsencode(f'#!/bin/sh\n: > {note}\nexec {real} "$@"\n'))
        script.chmod(0o755)
        folders.insert(places[0], str(script.parent))
    return os.pathsep.join(folders)


def started(checkouts: Checkouts, programs: list[Program]) -> list[Program]:
    """Those that were started by name since `noting_starts`, unless a command has installed them anew."""
    top = starts_folder(checkouts)
    noted = (each for number, each in enumerate(programs) if (top / f"{number}.started").exists())
    return [each for each in noted if not each.is_reinstalled]
