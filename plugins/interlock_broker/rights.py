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
from interlock_broker.paths import ResolvedPath
from interlock_broker.protocol import BrokerError
from interlock_verify.changes import FileChange
from interlock_verify.permitted import scope_findings
from interlock_verify.scope import WRITES, Scope, reservations_of
from interlock_work.enrolment import blocking_reasons

_AMEND = "Amend the intent to add it; the broker carries on."


class OutOfScope(BrokerError):
    code = "out-of-scope"


@attrs.frozen
class Grant:
    access: Access
    contingent: Sequence[Reservation] = ()  # to be promoted first


def _without_link_targets(reservation: Reservation) -> Reservation:
    """A claim on a link also reserves what it points at, but that gives no right to it."""
    resource = reservation.resource
    written = resource.identifier if resource.is_path else resource.location[0]
    if written is None or (globs.is_glob(written) and not resource.is_path):
        return reservation
    names = (written, reservation.operation.destination)
    return attrs.evolve(
        reservation, places=tuple(place for place in reservation.places if place.path in names)
    )


def _committed(operation: Operation) -> Operation:
    return attrs.evolve(operation, commitment=Commitment.COMMITTED)


def _is_whole(reservation: Reservation) -> bool:
    return reservation.resource.is_path and not reservation.resource.region


class Rights:
    def __init__(self, plane: Plane, record: Record) -> None:
        self.plane = plane
        self.record = record
        self.open = record.intent.open
        self.reservations = [_without_link_targets(each) for each in reservations_of(plane, record.intent)]
        self.scope = Scope(plane, self.reservations)

    def may_read(self, path: str) -> bool:
        return self.open or bool(self.scope.on(path))

    def may_enter(self, folder: str) -> bool:
        """Whether a folder leads to something declared."""
        return self.open or not folder or self.scope.reaches_into(folder)

    def require_reading(self, found: ResolvedPath) -> None:
        if not all(map(self.may_read, (*found.links, found.path))):
            linked = found.path != found.typed and self.may_read(found.typed)
            what = "is a link to a file that the intent does not declare" if linked else "is not declared"
            raise OutOfScope(f"{found.typed or '.'} {what}", hint=_AMEND)

    def _permits_any_change(self, reservation: Reservation) -> bool:
        """`interlock start --scope` declares writes that stand for any change."""
        operation = reservation.operation
        return operation.access is Access.WRITE and self.scope.permits(
            operation, FileChange("", "", "deleted")
        )

    def _whole(self, path: str, accesses: Sequence[Access]) -> list[Reservation]:
        """The reservations on all of a file with one of these accesses: committed first, then exact paths."""
        found = [
            each
            for each in self.scope.on(path)
            if _is_whole(each)
            and (each.operation.access in accesses or self._permits_any_change(each))
            and self.scope.covers(each.resource.identifier, path)
        ]
        return sorted(found, key=lambda r: (not r.operation.committed, globs.is_glob(r.resource.identifier)))

    def _first(
        self, reservations: Sequence[Reservation], access: Access, problem: str, hint: str = _AMEND
    ) -> Grant:
        if self.open:
            return Grant(access)
        if not reservations:
            raise OutOfScope(problem, hint=hint)
        operation = reservations[0].operation
        return Grant(operation.access, () if operation.committed else reservations[:1])

    def deleting(self, path: str) -> Grant:
        problem = f"the intent has no `delete` of all of {path}"
        return attrs.evolve(
            self._first(self._whole(path, [Access.DELETE]), Access.DELETE, problem), access=Access.DELETE
        )

    def renaming(self, path: str, target: str) -> Grant:
        anywhere = any(each.operation.committed for each in self._whole(target, ()))
        reservations = [
            each
            for each in self._whole(path, [Access.RENAME])
            if self.scope.covers(each.operation.destination, target)
            or (anywhere and self._permits_any_change(each))
        ]
        hint = "Amend the intent with a `rename` whose metadata has that `rename_to`."
        grant = self._first(
            reservations, Access.RENAME, f"the intent has no rename of {path} to {target}", hint
        )
        return attrs.evolve(grant, access=Access.RENAME)

    def replacing(self, path: str) -> Grant:
        hint = f"Use replace_lines for a region or a symbol, and append_file for `extend`. {_AMEND}"
        return self._first(
            self._whole(path, WRITES), Access.WRITE, f"the intent has no write of all of {path}", hint
        )

    def editing_anywhere(self, path: str, accesses: Sequence[Access]) -> Grant | None:
        """For any edit of a file, if that is already permitted."""
        whole = [each for each in self._whole(path, accesses) if each.operation.committed]
        return self._first(whole, accesses[0], "") if whole or self.open else None

    def editing(self, change: FileChange, accesses: Sequence[Access], base_lines: int) -> Grant:
        """For an edit that may lie within regions or symbols. `change` is all of it since the base."""
        path, whole = change.path, self._whole(change.path, accesses)
        parts = [each for each in self.scope.on(path) if each.resource.is_path and each.resource.region]
        parts += [each for each in self.reservations if each.resource.kind is Kind.SYMBOL]
        # What may be done inside a symbol is for the diff to tell, but only `extend` appends to a file.
        symbols = [] if Access.EXTEND in accesses else [Access.EXTEND, Access.DELETE, Access.RENAME]
        usable = [
            each
            for each in parts
            if each.operation.access in (*accesses, *([] if each.resource.is_path else symbols))
        ]
        if not usable:
            return self._first(whole, accesses[0], f"the intent has no `{accesses[0]}` of {path}")
        committed = [each for each in parts if each.operation.committed] + self._end_of(path, base_lines)
        problem_with = partial(self._problem, change, committed)
        if (problem := problem_with(())) is None and any(each.operation.committed for each in usable):
            return Grant(accesses[0])
        wanted = _fewest([each for each in usable if not each.operation.committed], problem_with)
        if wanted is None:
            hint = "Keep within the declared lines and symbols, wherever they now are."
            return self._first(whole, accesses[0], problem or "", hint)
        return Grant(accesses[0], wanted)

    def _end_of(self, path: str, base_lines: int) -> list[Reservation]:
        """A right to append, as a region: earlier appends then pass, and insertions elsewhere do not."""
        end = Resource(Kind.FILE, globs.escape(path), region=str(Region(base_lines + 1, base_lines + 1)))
        reservations = [each for each in self._whole(path, [Access.EXTEND]) if each.operation.committed]
        return [attrs.evolve(each, operation=Operation(Access.EXTEND, end)) for each in reservations]

    def _problem(
        self, change: FileChange, committed: Sequence[Reservation], more: Sequence[Reservation]
    ) -> str | None:
        if change.kind == "modified" and change.additive and not change.hunks:
            return None  # the file is as it was at the base
        promoted = [attrs.evolve(each, operation=_committed(each.operation)) for each in more]
        scope = Scope(self.plane, [*committed, *promoted])
        findings = with_lookups(self.plane, partial(scope_findings, scope=scope, changes=[change]))
        return findings[0].message if findings else None

    def require_testing(self) -> None:
        reservations = [each for each in self.reservations if each.operation.committed]
        usable = [
            each
            for each in reservations
            if each.operation.access is Access.TEST or self._permits_any_change(each)
        ]
        self._first(usable, Access.TEST, "the intent has no committed `test` operation")

    def promote(self, path: str, reservations: Sequence[Reservation]) -> None:
        name = self.record.intent_id
        if path != path.strip():  # a claim is trimmed, so it would reserve another file
            raise OutOfScope(f"{path!r} starts or ends with a space, so it cannot be promoted", hint=_AMEND)
        for reservation in reservations:
            if reservation.resource.is_path:
                modes, region = [reservation.operation.access], reservation.resource.region
                decision = promote_scope(self.plane, name, path, modes=modes, region=region)
            else:
                decision = expand(self.plane, name, partial(_with_committed, reservation.operation))
            if not decision.allowed:
                reasons = " ".join(blocking_reasons(decision))
                raise OutOfScope(
                    f"the contingent {path} cannot be promoted. {reasons}", hint=decision.guidance
                )


def _with_committed(operation: Operation, intent: ChangeIntent) -> ChangeIntent:
    operations = (_committed(each) if each == operation else each for each in intent.operations)
    return attrs.evolve(intent, operations=tuple(operations))


def _fewest(
    reservations: list[Reservation], problem_with: Callable[[Sequence[Reservation]], str | None]
) -> list[Reservation] | None:
    """The `reservations` without which there is a problem; None if there is one even with all."""
    if not reservations or problem_with(reservations):
        return None
    for reservation in reversed(reservations):
        if not problem_with(rest := [each for each in reservations if each is not reservation]):
            reservations = rest
    return reservations
