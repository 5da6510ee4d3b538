"""What live intents have reserved, indexed so that a request is compared only with what it may overlap."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, takewhile

import attrs

from interlock.errors import InvalidInput
from interlock.model import globs
from interlock.model.changes import Change
from interlock.model.intent import Kind, Operation, Resource, name_key
from interlock.store import Tx
from interlock.tables import Key, Query, Range, Table, starting

MAX_PAIRS = 100_000


@attrs.frozen
class Place:
    """Where in the tree an operation applies."""

    path: str  # a path or glob
    key: str  # its `path_key`, for comparing
    symbol: str | None = None


@attrs.frozen
class Reservation:
    """One operation of an intent, with what is needed to compare it. Only one that writes is exclusive."""

    intent_id: str
    number: int
    owner: str
    base: str | None  # as declared; None goes with any base
    commit: str | None  # the base as a commit, where that is known
    operation: Operation
    places: tuple[Place, ...] = ()
    contracts: tuple[str, ...] = ()  # the intent's contracts on this name, each with its signature

    @property
    def resource(self) -> Resource:
        return self.operation.resource


def contract_key(resource: Resource) -> tuple[str, str]:
    """Subject and name; `Class.method` is the same contract as `method` with the subject `Class`."""
    owner, _, name = resource.location[1].rpartition(".")
    return name_key(resource.subject_concept_id or owner), name_key(resource.concept_id or name)


def outer_keys(name: str) -> list[str]:
    """The name keys of what encloses a dotted name."""
    return [name_key(outer) for outer in accumulate(name.split(".")[:-1])]


def name_keys(resource: Resource) -> list[str]:
    """A name counts under its concept and as written, so intents with and without a lexicon still overlap."""
    return list(dict.fromkeys([resource.key, name_key(resource.location[1])]))


def _role(reservation: Reservation) -> str:
    return "w" if reservation.operation.writes else "r"


def _terms(reservation: Reservation) -> Iterator[Key]:
    role, resource = _role(reservation), reservation.resource
    if resource.kind is Kind.CONTRACT:
        yield role, "contract", *contract_key(resource)
        return
    for place in reservation.places:
        prefix = globs.literal_prefix(place.key)
        yield (
            (role, "path", prefix)
            if prefix == place.key
            else (role, "glob", prefix, place.key[len(prefix) :])
        )
    if not resource.is_path:
        yield from ((role, "name", key) for key in name_keys(resource))
    if resource.kind is Kind.SYMBOL:
        yield from ((role, "within", key) for key in outer_keys(resource.location[1]))


RESERVATIONS = Table(
    "kernel.holds",
    Reservation,
    key=lambda reservation: (reservation.intent_id, reservation.number),
    indexes={"on": _terms},
)


@attrs.frozen
class Edit:
    """An open intent's unlanded change to one file. It blocks only a new reservation."""

    intent_id: str
    key: str  # its `path_key`, for comparing
    change: Change


EDITS = Table(
    "kernel.edits", Edit, key=lambda edit: (edit.intent_id, edit.key), indexes={"path": lambda e: [(e.key,)]}
)


def _around(tx: Tx, roles: str, path: str) -> Iterator[Query]:
    """Queries for what may cover a literal path: itself, a folder above it, or a glob that starts like it."""
    # No glob's start shares more with the path than the one that sorts just before it.
    before = [(role, "glob", Range(stop=path + "\1")) for role in roles]
    for term, _ in RESERVATIONS.probe(tx, "on", before, limit=1, reverse=True):
        yield from (("glob", start) for start in takewhile(term[2].startswith, accumulate(path, initial="")))
    yield from (("path", folder) for folder in accumulate(path.split("/"), "{}/{}".format))


def _place_queries(tx: Tx, roles: str, key: str) -> Iterator[Query]:
    prefix = globs.literal_prefix(key)
    yield from _around(tx, roles, prefix)
    beneath = starting(prefix + "/" if prefix == key else prefix)
    yield from (("path", beneath), ("glob", beneath))


def _name_queries(resource: Resource) -> Iterator[Query]:
    if resource.kind is Kind.CONTRACT:
        yield "contract", *contract_key(resource)
    else:
        yield from (("name", key) for key in name_keys(resource))
    if resource.kind is Kind.SYMBOL:
        yield "within", name_key(resource.location[1])
        yield from (("name", key) for key in outer_keys(resource.location[1]))


def _probe(tx: Tx, roles: str, queries: Iterable[Query]) -> list[tuple[list[str], Key]]:
    return RESERVATIONS.probe(
        tx, "on", [(role, *query) for query in dict.fromkeys(queries) for role in roles]
    )


class OverlapSearch:
    """Finds the reservations to compare a request with. It gives up rather than stall the store."""

    def __init__(self, tx: Tx) -> None:
        self.tx = tx
        self.pairs = 0.0
        # Often nobody declares a read.
        self.roles = "wr" if RESERVATIONS.probe(tx, "on", [("r",)], limit=1) else "w"

    def _count(self, pairs: float) -> None:
        self.pairs += pairs
        if self.pairs > MAX_PAIRS:
            message = f"the intent would have to be judged on over {MAX_PAIRS:,} pairs of operations"
            raise InvalidInput(
                message, hint="Merge its operations on one file, or start globs with a folder."
            )

    def _keys(self, reservation: Reservation) -> list[Key]:
        roles = self.roles if reservation.operation.writes else "w"
        resource = reservation.resource
        keys = set() if resource.is_path else {k for _, k in _probe(self.tx, roles, _name_queries(resource))}
        for place in reservation.places if resource.kind is not Kind.CONTRACT else ():
            hits = _probe(self.tx, roles, _place_queries(self.tx, roles, place.key))
            patterns = [("".join(term[2:]), key) for term, key in hits if key[0] != reservation.intent_id]
            # Comparing two patterns is cheaper than deciding a pair, unless they are long.
            self._count(sum(0.25 + len(place.key) * len(pattern) / 20_000 for pattern, _ in patterns))
            keys |= {key for pattern, key in patterns if globs.overlap(place.key, pattern)}
        others = sorted(key for key in keys if key[0] != reservation.intent_id)
        self._count(len(others))
        return others

    def of(self, reservations: Sequence[Reservation]) -> list[list[Reservation]]:
        """For each reservation, every one of another intent that may overlap it, unless both only read."""
        found = [self._keys(reservation) for reservation in reservations]
        rows = {RESERVATIONS.key(row): row for row in RESERVATIONS.get_many(self.tx, set().union(*found))}
        return [[rows[key] for key in keys] for keys in found]


def overlapping(tx: Tx, reservation: Reservation) -> list[Reservation]:
    return OverlapSearch(tx).of([reservation])[0]


def writers(
    tx: Tx, path_key: str, symbols: Sequence[str], *, besides: str | None = None
) -> list[Reservation]:
    """The exclusive reservations that may cover a file or one of these symbols, except intent `besides`'s."""
    names = [("name", key) for name in symbols for key in (name_key(name), *outer_keys(name))]
    hits = _probe(tx, "w", [*_around(tx, "w", path_key), *names])
    return RESERVATIONS.get_many(tx, sorted({key for _, key in hits if key[0] != besides}))


def edits_under(tx: Tx, place: Place) -> list[Edit]:
    hits = EDITS.probe(tx, "path", [(starting(globs.literal_prefix(place.key)),)])
    return EDITS.get_many(tx, [k for term, k in hits if globs.covers(place.key, term[0])]) if hits else []


def drop_reservations(tx: Tx, intent_id: str, *, keep_edits: bool = False) -> None:
    RESERVATIONS.delete(tx, *RESERVATIONS.scan(tx, intent_id))
    if not keep_edits:
        EDITS.delete(tx, *EDITS.scan(tx, intent_id))
