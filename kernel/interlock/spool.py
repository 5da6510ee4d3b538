"""A list that keeps its items in a temporary file, for results that are as long as a store's whole past."""

import pickle
import weakref
from array import array
from collections.abc import Iterable, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

T = TypeVar("T")

IN_MEMORY_BYTES = 4 << 20


class Spool(Sequence[T]):
    def __init__(self, items: Iterable[T] = ()) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._ends = array("Q", [0])
        weakref.finalize(self, self._file.close)
        for item in items:
            self.append(item)

    def append(self, item: T) -> None:
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(item)))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[each] for each in at]
        self._file.seek(self._ends[at])
        return pickle.loads(self._file.read(self._ends[at + 1] - self._ends[at]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spool | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))
