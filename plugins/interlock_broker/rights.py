"""What one version of an intent lets its worker see and do, and the promotion of contingent scope."""

from collections.abc import Callable, Sequence
from functools import partial

import attrs

from interlock.admission.lookups import with_lookups
from interlock.admission.promotion import expand, promote_scope
from interlock.lifecycle.records import Record
from interlock.lifecycle.reservations import Reservation
from interlock.model import globs
from interlock.model.changes import Region
from interlock.model.intent import Access, ChangeIntent, Commitment, Kind, Operation, Resource
from interlock.plane import Plane
from interlock_broker.places import Found
from interlock_broker.protocol import BrokerError
from interlock_verify.changes import FileChange
from interlock_verify.permitted import outside
from interlock_verify.scope import WRITES, Scope, reservations_of

_AMEND = "Amend the intent to add it; the broker carries on."


class OutOfScope(BrokerError):
    code = "out-of-scope"


@attrs.frozen
class Grant:
    access: Access
    contingent: Sequence[Reservation] = ()  # to be promoted first


def _as_written(hold: Reservation) -> Reservation:
    """A claim on a link also reserves what it points at, but that gives no right to it."""
    resource = hold.resource
    written = resource.identifier if resource.is_path else resource.location[0]
    if written is None or (globs.is_glob(written) and not resource.is_path):
        return hold
    names = (written, hold.operation.destination)
    return attrs.evolve(hold, places=tuple(place for place in hold.places if place.path in names))


def _committed(operation: Operation) -> Operation:
    return attrs.evolve(operation, commitment=Commitment.COMMITTED)


def _is_whole(hold: Reservation) -> bool:
    return hold.resource.is_path and not hold.resource.region


class Rights:
    def __init__(self, plane: Plane, record: Record) -> None:
        self.plane = plane
        self.record = record
        self.open = record.intent.open
        self.holds = [_as_written(hold) for hold in reservations_of(plane, record.intent)]
        self.scope = Scope(plane, self.holds)

    def may_read(self, path: str) -> bool:
        return self.open or bool(self.scope.on(path))

    def may_enter(self, folder: str) -> bool:
        """Whether a folder leads to something declared."""
        return self.open or not folder or self.scope.reaches_into(folder)

    def require_reading(self, found: Found) -> None:
        if not all(map(self.may_read, (*found.links, found.path))):
            linked = found.path != found.typed and self.may_read(found.typed)
            what = "is a link to a file that the intent does not declare" if linked else "is not declared"
            raise OutOfScope(f"{found.typed or '.'} {what}", hint=_AMEND)

    def _unlimited(self, hold: Reservation) -> bool:
        """`interlock start --scope` declares writes that stand for any change."""
        operation = hold.operation
        return operation.access is Access.WRITE and self.scope.permits(
            operation, FileChange("", "", "deleted")
        )

    def _whole(self, path: str, accesses: Sequence[Access]) -> list[Reservation]:
        """The holds on all of a file with one of these accesses: committed first, then exact paths."""
        found = [
            hold
            for hold in self.scope.on(path)
            if _is_whole(hold)
            and (hold.operation.access in accesses or self._unlimited(hold))
            and self.scope.covers(hold.resource.identifier, path)
        ]
        return sorted(found, key=lambda h: (not h.operation.committed, globs.is_glob(h.resource.identifier)))

    def _first(self, holds: Sequence[Reservation], access: Access, problem: str, hint: str = _AMEND) -> Grant:
        if self.open:
            return Grant(access)
        if not holds:
            raise OutOfScope(problem, hint=hint)
        return Grant(holds[0].operation.access, () if holds[0].operation.committed else holds[:1])

    def deleting(self, path: str) -> Grant:
        problem = f"the intent has no `delete` of all of {path}"
        return attrs.evolve(
            self._first(self._whole(path, [Access.DELETE]), Access.DELETE, problem), access=Access.DELETE
        )

    def renaming(self, path: str, target: str) -> Grant:
        anywhere = any(hold.operation.committed for hold in self._whole(target, ()))
        holds = [
            hold
            for hold in self._whole(path, [Access.RENAME])
            if self.scope.covers(hold.operation.destination, target) or (anywhere and self._unlimited(hold))
        ]
        hint = "Amend the intent with a `rename` whose metadata has that `rename_to`."
        grant = self._first(holds, Access.RENAME, f"the intent has no rename of {path} to {target}", hint)
        return attrs.evolve(grant, access=Access.RENAME)

    def replacing(self, path: str) -> Grant:
        hint = f"Use replace_lines for a region or a symbol, and append_file for `extend`. {_AMEND}"
        return self._first(
            self._whole(path, WRITES), Access.WRITE, f"the intent has no write of all of {path}", hint
        )

    def wholly(self, path: str, accesses: Sequence[Access]) -> Grant | None:
        """For any edit of a file, if that is already permitted."""
        whole = [hold for hold in self._whole(path, accesses) if hold.operation.committed]
        return self._first(whole, accesses[0], "") if whole or self.open else None

    def editing(self, change: FileChange, accesses: Sequence[Access], base_lines: int) -> Grant:
        """For an edit that may lie within regions or symbols. `change` is all of it since the base."""
        path, whole = change.path, self._whole(change.path, accesses)
        parts = [hold for hold in self.scope.on(path) if hold.resource.is_path and hold.resource.region]
        parts += [hold for hold in self.holds if hold.resource.kind is Kind.SYMBOL]
        # What may be done inside a symbol is for the diff to tell, but only `extend` appends to a file.
        symbols = [] if Access.EXTEND in accesses else [Access.EXTEND, Access.DELETE, Access.RENAME]
        apt = [
            h for h in parts if h.operation.access in (*accesses, *([] if h.resource.is_path else symbols))
        ]
        if not apt:
            return self._first(whole, accesses[0], f"the intent has no `{accesses[0]}` of {path}")
        held = [hold for hold in parts if hold.operation.committed] + self._end_of(path, base_lines)
        objection = partial(self._objection, change, held)
        if (problem := objection(())) is None and any(hold.operation.committed for hold in apt):
            return Grant(accesses[0])
        wanted = _fewest([hold for hold in apt if not hold.operation.committed], objection)
        if wanted is None:
            hint = "Keep within the declared lines and symbols, wherever they now are."
            return self._first(whole, accesses[0], problem or "", hint)
        return Grant(accesses[0], wanted)

    def _end_of(self, path: str, base_lines: int) -> list[Reservation]:
        """A right to append, as a region: earlier appends then pass, and insertions elsewhere do not."""
        end = Resource(Kind.FILE, globs.escape(path), region=str(Region(base_lines + 1, base_lines + 1)))
        holds = [hold for hold in self._whole(path, [Access.EXTEND]) if hold.operation.committed]
        return [attrs.evolve(hold, operation=Operation(Access.EXTEND, end)) for hold in holds]

    def _objection(
        self, change: FileChange, held: Sequence[Reservation], more: Sequence[Reservation]
    ) -> str | None:
        if change.kind == "modified" and change.additive and not change.hunks:
            return None  # the file is as it was at the base
        promoted = [attrs.evolve(hold, operation=_committed(hold.operation)) for hold in more]
        scope = Scope(self.plane, [*held, *promoted])
        findings = with_lookups(self.plane, partial(outside, scope=scope, changes=[change]))
        return findings[0].message if findings else None

    def require_testing(self) -> None:
        holds = [hold for hold in self.holds if hold.operation.committed]
        apt = [hold for hold in holds if hold.operation.access is Access.TEST or self._unlimited(hold)]
        self._first(apt, Access.TEST, "the intent has no committed `test` operation")

    def promote(self, path: str, holds: Sequence[Reservation]) -> None:
        name = self.record.intent_id
        if path != path.strip():  # a claim is trimmed, so it would reserve another file
            raise OutOfScope(f"{path!r} starts or ends with a space, so it cannot be promoted", hint=_AMEND)
        for hold in holds:
            if hold.resource.is_path:
                modes, region = [hold.operation.access], hold.resource.region
                decision = promote_scope(self.plane, name, path, modes=modes, region=region)
            else:
                decision = expand(self.plane, name, partial(_with_committed, hold.operation))
            if not decision.allowed:
                reasons = " ".join(conflict.reason for conflict in decision.conflicts if conflict.blocking)
                raise OutOfScope(
                    f"the contingent {path} cannot be promoted. {reasons}", hint=decision.guidance
                )


def _with_committed(operation: Operation, intent: ChangeIntent) -> ChangeIntent:
    operations = (_committed(each) if each == operation else each for each in intent.operations)
    return attrs.evolve(intent, operations=tuple(operations))


def _fewest(
    holds: list[Reservation], objection: Callable[[Sequence[Reservation]], str | None]
) -> list[Reservation] | None:
    """Those of `holds` without which there is an objection; None if there is one even with all."""
    if not holds or objection(holds):
        return None
    for hold in reversed(holds):
        if not objection(rest := [each for each in holds if each is not hold]):
            holds = rest
    return holds
