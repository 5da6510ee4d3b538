"""Jupyter notebooks merge cell by cell. A cell's source merges as its language, and its outputs follow it.

The file is cut up and put together as bytes, so that whatever tool wrote it finds its own layout again.
"""

import codecs
import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs

from interlock_merge.embedded import MergeAs, Part, pair, placeholder, replaced, spliced
from interlock_merge.engine.layout import pick
from interlock_merge.engine.output import Markers
from interlock_merge.results import FileMerge, Place, Tier

SUFFIX = ".ipynb"
MAX_BYTES = 30_000_000  # a merge takes about 18 times a version's size in memory
_TEXT = ".text"  # a suffix of no language
# What running a cell writes, and its value in a cell that has not run. Editors add the last four.
_RESULTS: dict[tuple[str, ...], bytes | None] = {
    ("outputs",): b"[]",
    ("execution_count",): b"null",
    **dict.fromkeys(("metadata", key) for key in ("execution", "ExecuteTime", "executionInfo", "outputId")),
}
_KERNEL_VERSION = ("metadata", "language_info", "version")
_REASONS = {
    Tier.TRIAL: "{left} and {right} add, move or delete cells at one point",
    Tier.CONFLICT: "one of {left} and {right} moves or deletes a cell that the other also changes",
}
_BETWEEN = re.compile(r"[ \t\r\n,:]*")


@attrs.frozen(slots=False)
class _Json:
    """The text of one valid JSON value."""

    raw: bytes

    @cached_property
    def value(self) -> Any:
        return json.loads(self.raw)

    @cached_property
    def spans(self) -> dict[object, slice]:
        """Where its members are, by key or index."""
        text, decode = self.raw.decode("latin-1"), json.JSONDecoder().raw_decode  # a character for each byte
        opening = re.match(r"(?:\xef\xbb\xbf)?\s*([\[{])", text)
        found: dict[object, slice] = {}
        at = opening.end() if opening else 0
        while opening and text[at := _skip(text, at)] not in "]}":
            key, start = decode(text, at) if opening[1] == "{" else (len(found), at)
            start = _skip(text, start)
            at = decode(text, start)[1]
            found[key] = slice(start, at)
        return found

    def find(self, path: Sequence[str]) -> slice | None:
        outer = self.spans.get(path[0])
        if not (outer and path[1:]):
            return outer
        inner = _Json(self.raw[outer]).find(path[1:])
        return inner and slice(outer.start + inner.start, outer.start + inner.stop)

    def get(self, *path: str) -> bytes | None:
        return self.raw[at] if (at := self.find(path)) else None

    def having(self, values: dict[tuple[str, ...], bytes | None]) -> bytes:
        """With these members changed, where it has them."""
        return replaced(
            self.raw, [(at, new) for path, new in values.items() if new and (at := self.find(path))]
        )

    @cached_property
    def source(self) -> bytes:
        return "".join(self.value["source"]).encode(errors="surrogatepass")

    @property
    def written(self) -> object:
        """The parts of a cell that a person writes."""
        others = (self.get("cell_type"), self.get("attachments"), self.get("metadata", "tags"))
        return self.source, [raw and json.loads(raw) for raw in others]


def _skip(text: str, at: int) -> int:
    found = _BETWEEN.match(text, at)
    return found.end() if found else at


def _is_notebook(content: bytes) -> bool:
    try:
        notebook = json.loads(content.removeprefix(codecs.BOM_UTF8).decode())
        return isinstance(notebook["cells"], list) and all(
            isinstance("".join(cell["source"]) + cell["cell_type"] + cell.get("id", ""), str)
            for cell in notebook["cells"]
        )
    except (ValueError, TypeError, KeyError, RecursionError):
        return False


def merge_notebook(versions: Sequence[bytes], markers: Markers, merge_as: MergeAs) -> FileMerge:
    if len(set(versions)) < 3 or max(map(len, versions)) > MAX_BYTES or not all(map(_is_notebook, versions)):
        return merge_as(".json", versions)
    notebooks = [_Json(version) for version in versions]
    lists = [_Json(notebook.get("cells") or b"") for notebook in notebooks]
    cells = _CellMerge(lists, _code_suffix(notebooks[1]), markers, merge_as).result()
    key = b'"%b"' % placeholder(0, *versions)
    kernels = [notebook.get(*_KERNEL_VERSION) for notebook in notebooks]
    rest = [notebook.having({("cells",): key, _KERNEL_VERSION: pick(*kernels)}) for notebook in notebooks]
    merged = spliced(merge_as(".json", rest), {key: cells})
    if b"\r\n" in pick(*(re.sub(rb"[^\r\n]+", b"", version)[:2] for version in versions)):
        return attrs.evolve(merged, content=re.sub(rb"\r?\n", b"\r\n", merged.content))
    return merged


def _code_suffix(notebook: _Json) -> str:
    if found := re.fullmatch(
        rb'"(\.\w+)"', notebook.get("metadata", "language_info", "file_extension") or b""
    ):
        return found[1].decode()
    return ".py" if notebook.get("metadata", "kernelspec", "language") in (None, b'"python"') else _TEXT


class _CellMerge:
    """The list of cells merges as a text with one line, a placeholder, for each."""

    def __init__(self, lists: Sequence[_Json], suffix: str, markers: Markers, merge_as: MergeAs) -> None:
        self._lists = [_Json(each.raw.replace(b"\r\n", b"\n")) for each in lists]
        self._suffix, self._markers, self._merge_as = suffix, markers, merge_as
        base, left, right = ([_Json(each.raw[at]) for at in each.spans.values()] for each in self._lists)
        self._cells = [_keyed(base, cells) for cells in (base, left, right)]

    def result(self) -> FileMerge:
        parts: dict[bytes, FileMerge] = {}
        lines: list[dict[object, bytes]] = [{}, {}, {}]
        for number, key in enumerate(dict.fromkeys(key for cells in self._cells for key in cells)):
            base, left, right = versions = [cells.get(key) for cells in self._cells]
            merged = self._cell(base, left, right) if left and right else None
            for side, cell in enumerate(versions):
                if cell:
                    # A cell that one side deletes and the other only runs again is deleted.
                    lines[side][key] = placeholder(number, None if merged else cell.written)
                    parts[lines[side][key]] = merged or FileMerge(cell.raw)
        texts = [
            b"".join(lines[side][key] + b"\n" for key in cells) for side, cells in enumerate(self._cells)
        ]
        order = self._merge_as(_TEXT, texts)
        return spliced(self._as_list(order, texts), parts)

    def _as_list(self, order: FileMerge, texts: Sequence[bytes]) -> FileMerge:
        lines = order.content.splitlines()
        places = [
            Place(place.tier, place.line + 1, "", self._markers.fill(_REASONS[place.tier]))
            for place in order.places
        ]
        base, left, right = (Counter(text.split()) for text in texts)
        if order.tier is not Tier.CONFLICT and Counter(lines) != (left | right) - (base - (left & right)):
            reason = self._markers.fill(_REASONS[Tier.CONFLICT])
            lines = self._markers.around(texts[1].split(), texts[2].split())
            places = [Place(Tier.CONFLICT, 2, "", reason)]
        is_conflict = Tier.worst(place.tier for place in places) is Tier.CONFLICT
        content = _array(
            max(self._lists, key=lambda each: bool(each.spans)), lines, self._markers, is_conflict
        )
        return FileMerge(content, tuple(places), order.other_orders)

    def _cell(self, base: _Json | None, left: _Json, right: _Json) -> FileMerge:
        if left == right or base in (left, right):
            return FileMerge((right if base == left else left).raw)
        cells = [base or _Json(left.having({("source",): b"[]"})), left, right]
        sources = [cell.source for cell in cells]
        values: dict[tuple[str, ...], bytes | None] = {}
        for path, cleared in _RESULTS.items():
            old, ours, theirs = (cell.get(*path) for cell in cells)
            if len({old, ours, theirs}) == 3:  # both ran it: keep what came of the source that is kept
                follows = (
                    ours if sources[2] in sources[:2] else theirs if sources[1] == sources[0] else cleared
                )
                values[path] = follows or ours
        key = b'"%b"' % placeholder(0, *sources)
        rest = self._merge_as(".json", [cell.having(values | {("source",): key}) for cell in cells])
        return spliced(attrs.evolve(rest, content=rest.content.rstrip()), {key: self._source(cells)})

    def _source(self, cells: Sequence[_Json]) -> FileMerge:
        suffix = {"code": self._suffix, "markdown": ".md"}.get(
            pick(*(c.value["cell_type"] for c in cells)), _TEXT
        )
        merged = self._merge_as(suffix, [cell.source for cell in cells])
        if same := next((cell for cell in cells[::-1] if cell.source == merged.content), None):
            return attrs.evolve(merged, content=same.get("source") or b"")
        is_conflict = merged.tier is Tier.CONFLICT
        lines = [
            line.rstrip() if is_conflict and _is_marker(line, self._markers) else _string(line)
            for line in re.findall(rb"[^\n]*\n|[^\n]+", merged.content)
        ]
        model = _Json(max((cell.get("source") or b"" for cell in cells), key=lambda raw: b"\n" in raw))
        content = _array(model, lines, self._markers, is_conflict)
        places = (attrs.evolve(p, line=p.line + 1 if b"\n" in content else 1) for p in merged.places)
        return FileMerge(content, tuple(places), merged.other_orders)


def _keyed(base: Sequence[_Json], cells: Sequence[_Json]) -> dict[object, _Json]:
    """By the index of the base's cell that each is or, for a new one, by its id or else its source."""
    old_ids, ids = (_by_id(each) for each in (base, cells))
    keys: dict[int, object] = {index: old_ids[name] for name, index in ids.items() if name in old_ids}
    # Notebooks before format 4.5 have no ids, and some tools make up new ones at each save.
    olds = sorted({*range(len(base))}.difference(keys.values()))
    news = [index for index in range(len(cells)) if index not in keys]
    parts = [
        [Part(each[n].value["cell_type"], each[n].source) for n in rest]
        for each, rest in ((base, olds), (cells, news))
    ]
    ids_last = bool(keys)
    for i, j in pair(*parts).items():
        if not (ids_last and "id" in base[olds[i]].value) or parts[0][i] == parts[1][j]:
            keys[news[j]] = olds[i]
    found: dict[object, _Json] = {}
    repeats: Counter[object] = Counter()
    for index, cell in enumerate(cells):
        name = cell.value.get("id") or cell.source
        repeats[name] += index not in keys
        found[keys.get(index, (name, repeats[name]))] = cell
    return found


def _by_id(cells: Sequence[_Json]) -> dict[str, int]:
    return {cell.value["id"]: index for index, cell in reversed([*enumerate(cells)]) if "id" in cell.value}


def _string(line: bytes) -> bytes:
    text = json.dumps(line.decode(errors="surrogatepass"), ensure_ascii=False)
    return text.encode(errors="backslashreplace")  # half of a surrogate pair stays an escape


def _is_marker(line: bytes, markers: Markers) -> bool:
    return line.rstrip() in markers.around([], [])


def _array(model: _Json, values: Sequence[bytes], markers: Markers, is_conflict: bool) -> bytes:
    """Laid out as `model` is. Conflict markers have lines of their own, where git and editors look."""
    if not values:
        return b"[]"
    spread = re.fullmatch(rb"(?s)\[\n([ \t]*)\S.*\n([ \t]*)\]", model.raw)
    if not (spread or is_conflict):
        return b"[%b]" % b", ".join(values)
    indent, closing = spread.groups() if spread else (b"", b"")
    lines = [value if _is_marker(value, markers) else b"%b%b," % (indent, value) for value in values]
    last = markers.around([], [])
    ends = [len(lines) - 1]
    if lines[-1] == last[-1]:  # each side of a conflict at the end has a last value
        ends = [len(lines) - 2, len(lines) - 2 - lines[::-1].index(last[1])]
    for index in ends:
        lines[index] = lines[index].removesuffix(b",")
    return b"[\n%b\n%b]" % (b"\n".join(lines), closing)
