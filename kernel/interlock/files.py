"""Writes a file wholly or not at all, so that a full disk or a crash leaves what was there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def draft_of(path: Path) -> Path:
    """Where a file is written first, which a killed process leaves behind."""
    path = path.resolve()
    return path.with_name(f".{path.name}.interlock")


@contextmanager
def replacing(path: Path, *, executable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well. Symlinks and permissions are kept."""
    # A pipe or a device cannot be replaced, nor a file that `/dev/stdout` only leads to.
    if (
        path.is_relative_to("/dev/fd")
        or path.parent == Path("/dev")
        or (path.exists() and not path.is_file())
    ):
        with path.open("ab") as stream:
            yield stream
        return
    path, draft = path.resolve(), draft_of(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    try:
        draft.touch(0o777 if executable else 0o666)
        with draft.open("wb") as file:
            with suppress(FileNotFoundError):
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_durably(path: Path, content: bytes, *, executable: bool = False) -> None:
    with replacing(path, executable=executable) as file:
        file.write(content)
