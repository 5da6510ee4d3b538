"""The files in a zip or tar archive, or in a file that gzip, bzip2 or xz compressed.

Kingfisher can unpack these too, but writes them to temporary files.
"""

import io
from collections.abc import Iterator
from importlib import import_module
from typing import IO

import attrs

MOST_BYTES, MOST_DEPTH = 32 << 20, 4
_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_ZIP_END, _ZIP_END_WITHIN = b"PK\x05\x06", 1 << 17  # a zip is known by its end: a script may come first
_BYTES_PER_FILE = 512  # so that empty files count too


@attrs.define
class Unpacked:
    files: list[tuple[str, bytes]] = attrs.Factory(list)  # by name; none if it is no archive
    size: int = 0
    is_whole: bool = True  # undamaged, and within the limits


def _opened(content: bytes) -> Iterator[tuple[str, IO[bytes]]]:
    """The modules load only here, as few files need them."""
    file = io.BytesIO(content)
    if content[257:262] == b"ustar":
        tar = import_module("tarfile").open(fileobj=file)
        yield from ((each.name, tar.extractfile(each)) for each in tar if each.isfile())
    elif magic := next(filter(content.startswith, _COMPRESSORS), None):
        yield "", import_module(_COMPRESSORS[magic]).open(file)
    elif _ZIP_END in content[-_ZIP_END_WITHIN:]:
        zipped = import_module("zipfile").ZipFile(file)
        plain = [each for each in zipped.infolist() if not each.flag_bits & 1]  # the others are encrypted
        yield "", io.BytesIO()  # so that it is known for an archive even if its first file cannot be opened
        yield from ((each.filename, zipped.open(each)) for each in plain)


def _read(content: bytes) -> Iterator[tuple[str, bytes | None]]:
    """None for damage. Each module has errors of its own, and passes on others'."""
    is_archive = False
    try:
        for name, file in _opened(content):
            is_archive = True
            yield name, file.read(MOST_BYTES + 1)
    except Exception:
        if is_archive:
            yield "", None


def unpack(content: bytes, depth: int = 0) -> Unpacked:
    """An archive within it is unpacked too."""
    found = Unpacked()
    for name, data in _read(content):
        if data is None:
            return attrs.evolve(found, is_whole=False)
        inner = unpack(data, depth + 1) if depth < MOST_DEPTH else Unpacked(is_whole=False)
        found.files += inner.files or [(name, data)]
        found.size += max(inner.size, len(data)) + _BYTES_PER_FILE
        if not inner.is_whole or found.size > MOST_BYTES:
            return attrs.evolve(found, is_whole=False)
    return found
