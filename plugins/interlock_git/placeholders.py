"""The empty files that an agent host's sandbox makes, to mount something over the names that it guards."""

import os
import re
import stat
from collections import Counter
from collections.abc import Mapping

# In the host's working folder. The last five names would make that look like a bare repository.
_GUARDED = re.compile(
    r"(?P<folder>(?:.*/)??)(?:"
    r"\.(?:bashrc|bash_profile|zshrc|zprofile|profile|gitconfig|gitmodules|ripgreprc|mcp\.json|idea|vscode)"
    r"|\.(?:claude|codex|gemini|agents)(?:/(?!\.gitkeep$|\.keep$)[^/]+)?"
    r"|HEAD|objects|refs|hooks|config)",
    re.DOTALL,
)
_MANY = 4  # in one folder. Fewer may be a test's fixtures.


def placeholders(new_files: Mapping[str, os.stat_result]) -> set[str]:
    """A sandbox makes its placeholders read-only and many at once, mostly at the top of the worktree."""
    empty = {
        path: each for path, each in new_files.items() if stat.S_ISREG(each.st_mode) and not each.st_size
    }
    read_only = {path for path, each in empty.items() if not each.st_mode & stat.S_IWUSR}
    guarded = {path: match["folder"] for path in empty if (match := _GUARDED.fullmatch(path))}
    counts = Counter(guarded.values())
    found = {p for p, folder in guarded.items() if not folder or p in read_only or counts[folder] >= _MANY}
    return found | read_only if found else found  # a host's settings can protect any other name
