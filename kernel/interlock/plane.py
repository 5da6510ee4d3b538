"""The handle that every operation works through."""

import os
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from interlock.codec import load
from interlock.errors import InterlockError, InvalidInput, StoreError
from interlock.settings import Assembly, assemble
from interlock.store import Store, Tx
from interlock.tables import FORMAT_KEY, FORMAT_VERSION, stored_format

if TYPE_CHECKING:
    from interlock.semantic import SemanticResolver
    from interlock.syntax import Extractor

CLAIM_PLANE_DB = (".claim-plane", "plane.db")  # its default, which scripts often pass as --db
_BROKEN_URL = re.compile(r"^(?!\w[\w+.-]*://)(.*(:.*@|password=)|\w{2,}:/)")


class Client(NamedTuple):
    """The program that made a call through a server."""

    name: str
    gone: Callable[[], bool]  # whether it has stopped waiting for the answer


class _LazyStore:
    """Opens on first use, once for all copies of a plane."""

    def __init__(self, opener: Callable[[], Store]) -> None:
        self.opener = opener
        self.lock = threading.Lock()
        self.opened: Store | None = None

    def get(self) -> Store:
        with self.lock:
            if self.opened is None:
                self.opened = self.opener()
            return self.opened


def _check_format(store: Store) -> Store:
    """Record the format in a new store, and refuse one that a later version wrote."""
    with store.transaction(write=False) as tx:
        found = stored_format(tx)
    if found is None:
        with store.transaction() as tx:
            tx.write({FORMAT_KEY: b"%d" % FORMAT_VERSION})
    elif found > FORMAT_VERSION:
        message = f"the store has format {found}, and this version reads up to {FORMAT_VERSION}"
        raise StoreError(message, hint="Upgrade Interlock.")
    return store


class Plane:
    """One repository's coordination state. Each verb is a method: `plane.release_intent("a")`."""

    def __init__(
        self,
        db: str | Path | Store | None = None,
        *,
        repo: str | Path = ".",
        plugins: Sequence[str] = (),
        lexicon: str | Path | None = None,
        semantic: bool = False,
        governance: Literal["governed", "exploratory"] = "governed",
        progress: Callable[[str], None] = lambda text: None,
        assembly: Assembly | None = None,
    ) -> None:
        self.cwd = Path(repo).resolve()
        self.progress = progress
        self.client: Client | None = None
        self.ask: Callable[[str], bool] | None = None  # set only while a person is at a terminal
        self.resident = False  # set in the one server that a repository has
        self.host, self.repository, settings = assembly or assemble(self.cwd, plugins)
        self.settings = settings
        home = self.repository.main_root if self.repository else self.cwd
        self.exploratory = governance == "exploratory" or settings.exploratory
        self.semantic = semantic or settings.semantic
        configured = home / settings.lexicon if settings.lexicon else None
        self.lexicon = Path(lexicon).absolute() if lexicon else configured
        self._resolver: tuple[object, SemanticResolver | None, str | None] = (None, None, None)
        # Read here, not in each transport: a script on another store than its shell would see no claims.
        db = db or os.environ.get("INTERLOCK_DB")
        self.db: str | None = None
        if db is None or isinstance(db, str | Path):
            self.db = where = self._location(str(db), Path()) if db else self._location(settings.db, home)
            self._store = _LazyStore(lambda: self.open_store(where))
        else:
            self._store = _LazyStore(partial(_check_format, db))

    @classmethod
    def open(
        cls,
        db: str | Path | None = None,
        *,
        repo: str | Path = ".",
        plugins: Sequence[str] = (),
        lexicon: str | Path | None = None,
        semantic: bool = False,
        governance: Literal["governed", "exploratory"] = "governed",
    ) -> Self:
        """The plane of the repository around `repo`. `db` is a path or URL, if not the shared store."""
        return cls(db, repo=repo, plugins=plugins, lexicon=lexicon, semantic=semantic, governance=governance)

    @classmethod
    def from_store(cls, store: Store, **options: Any) -> Self:
        """A plane on a store that you opened. The options are those of `open`."""
        return cls(store, **options)

    def _location(self, db: str | None, start: Path) -> str:
        if db and _BROKEN_URL.search(db):  # as a file name it would be shown, password and all
            hint = "Give a file's path, or a URL such as postgresql://USER@HOST/DATABASE."
            raise InvalidInput("the store's location is neither a path nor a URL", hint=hint)
        if db and ("://" in db or db == ":memory:"):
            return db
        repository, folder = self.repository, self.cwd
        if db:
            given = Path(db).expanduser()
            file = (start / given).absolute()
            # claim-plane's path means the shared store. If that file exists, opening it explains the refusal.
            if file.parts[-2:] != CLAIM_PLANE_DB or file.exists():
                return str(file)
            if given.parts != CLAIM_PLANE_DB:
                folder = file.parents[1].resolve()
                repository = self.host.hook.interlock_repository(path=folder)
        return str((repository.state_dir if repository else folder / ".interlock") / "plane.db")

    def open_store(self, location: str) -> Store:
        """The store at a path or URL, from whichever plugin serves it. The caller closes it."""
        scheme, is_url, _ = location.partition("://")
        scheme, namespace = scheme.lower() if is_url else "sqlite", ""
        if scheme != "sqlite":
            namespace = self.repository.identity() if self.repository else "default"
        store = self.host.hook.interlock_store(scheme=scheme, location=location, namespace=namespace)
        return _check_format(self.host.require(store, f"a store for {scheme}://"))

    @property
    def store(self) -> Store:
        return self._store.get()

    def read(self) -> AbstractContextManager[Tx]:
        return self.store.transaction(write=False)

    def write(self) -> AbstractContextManager[Tx]:
        return self.store.transaction()

    def _copy(self) -> Self:
        """As `copy.copy`, which is several times slower. A server makes one for every call."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def at(self, folder: str | Path) -> Self:
        """The same store and settings, seen from another folder or worktree."""
        other = self._copy()
        other.cwd = (self.cwd / load(folder, Path, source="the folder")).resolve()
        other.repository = self.host.hook.interlock_repository(path=other.cwd)
        return other

    def reporting(self, progress: Callable[[str], None], client: Client | None = None) -> Self:
        """The same plane, telling `progress` of each long step."""
        other = self._copy()
        other.progress, other.client = progress, client or self.client
        return other

    def confirm(self, question: str) -> bool | None:
        """The answer of the person at the terminal. None if there is no terminal."""
        return self.ask(question) if self.ask else None

    def extractor(self, path: str) -> "Extractor | None":
        found: Extractor | None = self.host.hook.interlock_extractor(path=path)
        return found

    def is_code(self, path: str) -> bool:
        """Whether a file is in a programming language. A data file has keys and headings, but no symbols."""
        extractor = self.extractor(path)
        return extractor is not None and bool(extractor.names.family)

    @property
    def resolver(self) -> "SemanticResolver | None":
        return self.load_lexicon()[0]

    def load_lexicon(self) -> tuple["SemanticResolver | None", str | None]:
        """The resolver, or else why there is none. In semantic mode that is an error."""
        if self.lexicon is None:
            if self.semantic:
                raise InvalidInput("--semantic needs a lexicon", hint="Pass --lexicon FILE or set `lexicon`.")
            return None, None
        version = self.lexicon.exists() and self.lexicon.stat().st_mtime_ns
        if self._resolver[0] != version:
            try:
                found = self.host.hook.interlock_semantic_resolver(lexicon=self.lexicon)
                self._resolver = (version, self.host.require(found, f"a reader for {self.lexicon}"), None)
            except InterlockError as error:
                if self.semantic:
                    raise
                self._resolver = (version, None, error.message)
        return self._resolver[1:]

    def close(self) -> None:
        if self._store.opened is not None:
            self._store.opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """Each operation as a method."""
        if hasattr(type(self), name):
            # Python also comes here when a property raises AttributeError. Run it again to show that error.
            return object.__getattribute__(self, name)  # type: ignore[no-any-return]
        verb = name.rstrip("_").replace("_", "-")
        if name.startswith("_") or verb not in self.host.verbs:
            raise AttributeError(f"no enabled plugin has an operation {name!r}")
        return partial(self.host.verb(verb), self)
