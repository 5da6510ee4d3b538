"""The files in a zip or tar archive, or in a file that gzip, bzip2 or xz compressed.

Kingfisher can unpack these too, but writes them to temporary files, and gives nothing of one past its limit.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import IO

MOST_BYTES, MOST_DEPTH = 32 << 20, 3
_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_BYTES_PER_FILE = 512  # charged against the limit, so that empty files count too


def _opened(content: bytes) -> Iterator[tuple[str, IO[bytes]]]:
    """The modules load only here, as few files need them."""
    file = io.BytesIO(content)
    if content.startswith(b"PK\x03\x04"):
        zipped = import_module("zipfile").ZipFile(file)
        plain = (each for each in zipped.infolist() if not each.flag_bits & 1)  # the others are encrypted
        yield from ((each.filename, zipped.open(each)) for each in plain)
    elif content[257:262] == b"ustar":
        tar = import_module("tarfile").open(fileobj=file)
        yield from ((each.name, tar.extractfile(each)) for each in tar if each.isfile())
    else:
        for magic in filter(content.startswith, _COMPRESSORS):
            yield "", import_module(_COMPRESSORS[magic]).open(file)


def files_in(content: bytes, depth: int = MOST_DEPTH) -> list[tuple[str, bytes]]:
    """Each with its name, until `MOST_BYTES` are reached. Empty for what is no archive."""
    found, room = list[tuple[str, bytes]](), MOST_BYTES
    with suppress(Exception):  # each module has errors of its own, and passes on others'
        for name, file in _opened(content) if depth else ():
            inner = file.read(room)
            found += (files := files_in(inner, depth - 1) or [(name, inner)])
            room -= max(len(inner), sum(len(each) + _BYTES_PER_FILE for _, each in files))
            if room <= 0:
                break
    return found
