"""Copies out of the store: the audit log, and a full export as JSON lines, which `import` reads back."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import attrs

from interlock.audit import CLAIM_DECIDED, EVENTS, Event
from interlock.codec import load, pretty_lists
from interlock.errors import InvalidInput, WrongState
from interlock.files import replacing
from interlock.lifecycle.dependencies import EDGES
from interlock.lifecycle.notices import NOTICES
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.spool import Spool
from interlock.tables import FORMAT_KEY, FORMAT_VERSION, Range, compact, pack, unpack

PAGE = 2000
_PLUGIN_SECTIONS = (
    "verification_reports",
    "observation_sessions",
    "observation_events",
    "broker_instances",
    "broker_operations",
)
_WHOLE = "Give it a whole file that `interlock export` wrote."


@attrs.frozen
class Audit:
    claims: Sequence[dict[str, Any]]
    events: Sequence[Event]


@operation(section="Upkeep", read_only=True, operator=True, long_lists=True)
def audit(
    plane: Plane,
    *,
    last: Annotated[int | None, Param("Only the latest this many decisions and events.")] = None,
    out: Annotated[Path | None, Param("Write the whole audit bundle to this file.")] = None,
) -> Audit | str:
    """Show every decision and event, oldest first."""
    if last is not None and not 0 < last < 2**63:
        raise InvalidInput(f"there cannot be {last} latest events", hint="Give a number from 1 up.")
    claims, events = Spool[dict[str, Any]](), Spool[Event]()
    with plane.read() as tx:
        for event in EVENTS.scan(tx, limit=last, reverse=True)[::-1] if last else EVENTS.pages(tx, Range()):
            if event.event_type == CLAIM_DECIDED:
                claims.append({"id": event.id, "decided_at": event.occurred_at} | event.payload_json)
            else:
                events.append(event)
        bundle: dict[str, Any] = {"dependencies": EDGES.scan(tx), "notices": NOTICES.scan(tx)} if out else {}
    if out is None:
        return Audit(claims, events)
    bundle |= {"claim_decisions": claims, "coordination_events": events} | {s: [] for s in _PLUGIN_SECTIONS}
    for sections in plane.host.hook.interlock_audit(plane=plane):
        bundle |= sections
    with replacing(out) as file:
        file.writelines(pretty_lists(bundle))
    return f"Wrote audit bundle to {out}"


@attrs.frozen
class _Row:
    key: tuple[str, ...]
    value: Any


@operation(section="Upkeep", read_only=True, operator=True)
def export(plane: Plane) -> Iterator[bytes]:
    """Write everything in the store as JSON lines, from one consistent moment."""
    yield b'{"interlock_export": %d}\n' % FORMAT_VERSION
    count, after = 0, b""
    with plane.read() as tx:
        while page := tx.read([(after, b"\xff")], limit=PAGE):
            yield b"".join(
                b'{"key": %b, "value": %b}\n' % (json.dumps(unpack(k)).encode(), v) for k, v in page
            )
            count, after = count + len(page), page[-1][0] + b"\0"
    yield b'{"rows": %d}\n' % count


def _lines(file: Path) -> Iterator[Any]:
    """An export's rows, unchecked. Only the end shows that it is whole."""
    try:
        with file.open(encoding="utf-8-sig") as text:
            lines = (json.loads(line) for line in text if line.strip())
            header: Any = next(lines, {})
            version = int(header["interlock_export"])
            if version > FORMAT_VERSION:
                raise InvalidInput(f"{file} has the later format {version}", hint="Upgrade Interlock.")
            count, last = 0, next(lines, None)
            for line in lines:
                yield last
                count, last = count + 1, line
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InvalidInput(f"{file} is not an export: {error}", hint=_WHOLE) from None
    if last != {"rows": count}:
        raise InvalidInput(f"{file} is incomplete: its last line does not count its rows", hint=_WHOLE)


@attrs.frozen
class Imported:
    rows: int


@operation(section="Upkeep", operator=True, text=True, view=lambda done: f"Imported {done.rows} rows.")
def import_(plane: Plane, file: Annotated[Path, Param("An export, or - for standard input.")]) -> Imported:
    """Fill an empty store from an export, wholly or not at all."""
    lines, count = _lines(file), 0
    with plane.write() as tx:
        if any(key != FORMAT_KEY for key, _ in tx.read([(b"", b"\xff")], limit=2)):
            raise WrongState("the store is not empty", hint="Import into a new one, named with --db.")
        while page := load(list(islice(lines, PAGE)), list[_Row], source=str(file)):
            tx.write({pack(row.key): compact(row.value) for row in page})
            count += len(page)
    return Imported(count)
