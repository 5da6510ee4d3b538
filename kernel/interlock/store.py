"""The store contract: bytes in key order, read and written in transactions, and the time of day."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

Span = tuple[bytes, bytes]  # keys from the first up to, but without, the second


class Tx(Protocol):
    def read(
        self, spans: Sequence[Span], *, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[bytes, bytes]]:
        """The rows of each span in turn, in key order; at most `limit` from each."""

    def write(self, rows: Mapping[bytes, bytes | None]) -> None:
        """Set each key; None deletes it."""

    def now(self) -> float:
        """Seconds since the epoch by the store's clock, the same for the whole transaction."""


class Store(Protocol):
    """Safe to share between threads. Failures are raised as `StoreError`."""

    def transaction(self, *, write: bool = True) -> AbstractContextManager[Tx]:
        """Writers run one at a time and are durable on exit; an exception undoes them.

        A reader sees one snapshot and holds up nobody. Transactions do not nest.
        """

    def wait(self, cursor: int | None, timeout: float) -> int:
        """Block until a commit by any process follows `cursor`, or for `timeout` seconds.

        Returns the new cursor, which differs from the old one if anything was written.
        With None it returns the present cursor at once.
        """

    def close(self) -> None: ...
