"""Edits to the user's files, kept in memory until all have succeeded, then written atomically."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from interlock.codec import MAX_BYTES
from interlock.errors import InvalidInput
from interlock.files import write_durably

_BOM = "\ufeff"


class Drafts:
    """Texts have LF line ends and no BOM; `save` restores a file's own. An empty text means no file."""

    def __init__(self) -> None:
        self._before: dict[Path, str] = {}
        self._after: dict[Path, str] = {}

    def read(self, path: Path) -> str:
        if path not in self._before:
            self._before[path] = _load(path)
        return self._after.get(path, _normalised(self._before[path]))

    def edit(self, path: Path, change: Callable[[str], str]) -> None:
        self._after[path] = change(self.read(path))

    def changed(self) -> list[Path]:
        return [path for path, text in self._after.items() if text != _normalised(self._before[path])]

    def save(self, empty_copies: Mapping[Path, Path] = {}) -> list[Path]:
        """A file that is left empty is removed, unless `empty_copies` has a copy to put back."""
        for path in (changed := self.changed()):
            before, text = self._before[path], self._after[path]
            if text:
                text = text.replace("\n", "\r\n") if _is_crlf(before) else text
                write_durably(path, (_BOM * before.startswith(_BOM) + text).encode(errors="surrogateescape"))
            elif path in empty_copies:
                write_durably(path, empty_copies[path].read_bytes())
            elif path.is_symlink():
                write_durably(path, b"{}\n" if path.suffix == ".json" else b"")
            else:
                path.unlink()
                with suppress(OSError):  # the folder holds other files
                    os.removedirs(path.parent)
        return changed


def _is_crlf(text: str) -> bool:
    return 0 < text.count("\n") == text.count("\r\n")


def _normalised(text: str) -> str:
    return (text.replace("\r\n", "\n") if _is_crlf(text) else text).lstrip(_BOM)


def _load(path: Path) -> str:
    if not path.exists():
        return ""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InvalidInput(
            f"{path} is not a file of at most {MAX_BYTES >> 20} MiB", hint="Move it away, and try again."
        )
    if b"\0" in (raw := path.read_bytes()):
        raise InvalidInput(f"{path} is not UTF-8 text", hint="Save it as UTF-8. Nothing was changed.")
    return raw.decode(errors="surrogateescape")
