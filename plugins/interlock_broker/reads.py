"""The operations that only read. They see the files that git does, less those that are not declared."""

import base64
import hashlib
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import Any

import attrs

from interlock.model.intent import Access, Kind, Resource
from interlock_broker.guard import Guard
from interlock_broker.options import Options
from interlock_broker.paths import ResolvedPath, find
from interlock_broker.protocol import MAX_RESULTS, BrokerError, Reply, Request, decode, encode
from interlock_broker.rights import OutOfScope, Rights
from interlock_git.text import is_binary
from interlock_git.trees import SUBMODULE, Entry
from interlock_observe.access import Observed

Answer = tuple[Reply, list[Observed]]
_MAX_TEXT = 500


def access(mode: Access, path: str, **metadata: Any) -> Observed:
    return Observed(mode, Resource(Kind.FILE, path or "."), metadata=metadata)


def line_count(content: bytes) -> int:
    return content.count(b"\n") + (content[-1:] not in (b"", b"\n"))


def line_span(content: bytes, start: int, end: int) -> tuple[int, int]:
    """The offsets of lines `start` to `end`. A line ends at LF, and at nothing else."""
    lines = content.split(b"\n", end)
    first = sum(map(len, lines[: start - 1])) + start - 1
    return first, min(len(content), sum(map(len, lines[:end])) + end)


@attrs.frozen
class Reader:
    guard: Guard
    rights: Rights
    options: Options

    def require_file(self, found: ResolvedPath) -> None:
        entry = self.guard.tree.files.get(found.path)
        if entry and entry.mode == SUBMODULE:
            raise BrokerError(f"{found.typed} is a submodule", hint="Nothing in one is served.")
        if found.path in self.guard.tree.folders:
            raise BrokerError(f"{found.typed or '.'} is a folder", hint="Name a file in it.")
        if entry is None or self.guard.disk.stat(found.path) is None:
            hint = "Ignored files, and those in submodules, are not served."
            raise BrokerError(f"{found.typed} does not exist", hint=hint)

    def read_file(self, request: Request) -> Answer:
        found = find(self.guard, request.path)
        self.rights.require_reading(found)
        self.require_file(found)
        content, _ = self.guard.read(found.path, self.options.max_read_bytes)
        count, start = line_count(content), request.start_line
        end = max(count, 1) if request.end_line is None else min(request.end_line, max(count, 1))
        if not 1 <= start <= end:
            message = f"{found.typed} has {count} lines, and none of those"
            raise BrokerError(message, hint="Lines count from 1, and end_line is included.")
        if request.encoding == "utf-8" and is_binary(content):
            raise BrokerError(f"{found.typed} is not text", hint='Ask for it with "encoding": "base64".')
        part = content[slice(*line_span(content, start, end))]
        text = decode(part if request.encoding == "utf-8" else base64.b64encode(part))
        sha256 = hashlib.sha256(content).hexdigest()
        reply = {"path": found.typed, "content": text, "sha256": sha256, "line_count": count}
        return reply, [access(Access.READ, found.path, sha256=sha256, start_line=start, end_line=end)]

    def _visible(self, folder: str) -> Iterator[tuple[str, str]]:
        """The name and type of all that may be seen in a folder."""
        for name in sorted(self.guard.tree.names(folder)):
            entry = self.guard.tree.files.get(path := posixpath.join(folder, name))
            may_see = self.rights.may_read if entry else self.rights.may_enter
            if path not in self.guard.absent and may_see(path):
                yield name, "file" if entry and entry.mode != SUBMODULE else "dir"

    def list_dir(self, request: Request) -> Answer:
        found = find(self.guard, request.path)
        if not self.rights.may_enter(found.path):
            raise OutOfScope(f"nothing in {found.typed} is declared", hint="Amend the intent to add it.")
        if found.path not in self.guard.tree.folders:
            raise BrokerError(f"{found.typed} is not a folder with files in it", hint="List its parent.")
        entries = [
            {"name": name, "path": posixpath.join(found.typed, name), "type": kind}
            for name, kind in self._visible(found.path)
        ]
        return {"path": found.typed, "entries": entries}, [access(Access.READ, found.path, folder=True)]

    def stat(self, request: Request) -> Answer:
        found = find(self.guard, request.path)
        folder = found.path in self.guard.tree.folders and self.rights.may_enter(found.path)
        if not folder:
            self.rights.require_reading(found)
            self.require_file(found)
        details = self.guard.disk.stat(found.path)
        if details is None:
            raise BrokerError(f"{found.typed} does not exist")
        reply = {
            "type": "dir" if folder else "file",
            "size": details.st_size,
            "mtime_ns": details.st_mtime_ns,
        }
        return {"path": found.typed} | reply, [access(Access.READ, found.path, folder=folder)]

    def scan(self, request: Request, files: Mapping[str, Entry]) -> list[str]:
        """The files that seem to match a search. Other requests may run meanwhile, so nothing is served."""
        query, most = _query(request)
        paths = (path for path in sorted(files) if files[path].regular and self.rights.may_read(path))
        contents = self.guard.disk.read_unchecked(paths, self.options.max_read_bytes)
        with closing(contents):
            found = (path for path, content in contents if query in content and not is_binary(content))
            return list(islice(found, most))

    def search_text(self, request: Request, paths: Iterable[str]) -> Answer:
        """The matches in the files that `scan` found, as they are now."""
        query, most = _query(request)
        matches: list[dict[str, Any]] = []
        accesses = [access(Access.READ, "", folder=True, query_sha256=hashlib.sha256(query).hexdigest())]
        for path in paths:
            entry = self.guard.tree.files.get(path)
            if len(matches) < most and entry and entry.regular and self.rights.may_read(path):
                content, _ = self.guard.read(path)
                lines = ((n, line) for n, line in enumerate(content.split(b"\n"), 1) if query in line)
                matches += [
                    {"path": path, "line": number, "text": decode(line.removesuffix(b"\r"))[:_MAX_TEXT]}
                    for number, line in islice(lines, most - len(matches))
                ]
                accesses.append(access(Access.READ, path, sha256=hashlib.sha256(content).hexdigest()))
        return {"matches": matches}, accesses


def _query(request: Request) -> tuple[bytes, int]:
    query, most = encode(request.query, "the query"), min(request.max_results, MAX_RESULTS)
    if not query or b"\n" in query or most < 1:
        message = "a search needs a query of one line, and a max_results above 0"
        raise BrokerError(message, hint="The query is taken literally.")
    return query, most
