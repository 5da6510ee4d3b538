"""All that a test result depends on besides the tree. If any of it differs, the tests run again."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from interlock import Plane
from interlock.codec import digest
from interlock_git.repo import Repo
from interlock_git.worktrees import included_files
from interlock_isolation import pythons
from interlock_isolation.places import children
from interlock_land.settings import land_settings

# These differ between two terminals of one user, and say nothing about the project. PATH counts by its tools.
_OF_THE_TERMINAL = re.compile(
    r"(?!.*_API_KEY$)(_|PATH|PWD|OLDPWD|SHLVL|PS\d|PROMPT(_COMMAND|_DIRTRIM|_EOL_MARK)?|COLUMNS|LINES|STY"
    r"|WINDOW(ID|PATH)?|GPG_TTY|DISPLAY|(XDG|DBUS|SHELL)_SESSION_.*|SESSION_MANAGER|.*SESSION_?ID|.*_PID"
    r"|COLORTERM|TERM(CAP|INFO.*)?|TMUX.*|ZELLIJ.*|HIST(FILE|SIZE|FILESIZE|CONTROL|IGNORE|TIMEFORMAT)"
    r"|(TERM|TERMINAL|TERMINATOR|ITERM|KITTY|WEZTERM|ALACRITTY|GHOSTTY|GNOME|KONSOLE|VTE|WT|SSH|GIT|XPC)_.*"
    r"|(VSCODE|CURSOR|CLAUDE|CODEX|GEMINI|DIRENV|STARSHIP|ATUIN|INTERLOCK|__CF).*)"
)
_OUTSIDE_FILE = re.compile(r"(?<![\w.$}/])/[^\s'\";|&<>()]+")
_SCRIPT = re.compile(r"(\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl|mk|ini|cfg|toml|ya?ml|env)|/Makefile)$")
_CACHES = ("__pycache__", ".cache", ".vite", ".vite-temp", ".tmp")


def _state(path: str | Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_mode, status.st_size, status.st_mtime_ns
    return None


def _tools() -> dict[str, object]:
    """Every program on PATH, as a command such as `make test` may start any of them."""
    found: dict[str, object] = {}
    for folder in os.get_exec_path():
        if not os.path.isabs(folder):
            found[f"./{folder}"] = len(found)
            continue
        for entry in (entry for entry in children(Path(folder)) if entry.name not in found):
            if (state := _state(entry.path)) and stat.S_ISREG(state[0]) and state[0] & 0o111:
                found[entry.name] = (entry.path, state)
    return found


def _packages(folders: Iterable[Path]) -> Iterator[tuple[str, object]]:
    """Installing or removing a package changes a folder's listing. Caches written by a run do not count."""
    for folder in dict.fromkeys(folders):
        for entry in (entry for entry in children(folder) if entry.name not in _CACHES):
            yield entry.path, None if entry.is_dir() else _state(entry.path)


def variables(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not _OF_THE_TERMINAL.fullmatch(name)}


def of_surroundings(plane: Plane, repo: Repo) -> str:
    """The set-up, the included files, the variables, and the installed tools and packages."""
    settings, keep, main = plane.settings, land_settings(plane).keep, repo.main_root
    kept = [main / name for name in keep]
    sites = [*pythons.sites_in_reach(os.environ), *(s for each in kept for s in pythons.site_folders(each))]
    facts = [
        [settings.setup, settings.teardown, keep, of_commands([settings.setup or ""])],
        [(path, _state(main / path)) for path in included_files(repo)],
        variables(os.environ),
        _tools(),
        sorted(_packages([*sites, *(each for each in kept if each.name == "node_modules")])),
    ]
    return digest(facts)


def of_commands(commands: Sequence[str], files: Sequence[Path] = ()) -> list[object]:
    """The programs and settings outside the tree that commands name, and the variables that they read."""
    text = "\n".join(commands)
    named = _OUTSIDE_FILE.findall(os.path.expandvars(text.replace("~/", "$HOME/").replace('"', "")))
    states = {path: _state(path) for path in (*named, *map(str, files))}
    scripts = {
        path: state
        for path, state in states.items()
        if state and stat.S_ISREG(state[0]) and (state[0] & 0o111 or _SCRIPT.search(path))
    }
    return [scripts, {name: os.environ.get(name) for name in re.findall(r"\$\{?(\w+)", text)}]
