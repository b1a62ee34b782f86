"""An LMDB environment with named tables, whose failures all become `StoreError`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import lmdb

MAX_BYTES = 1 << 40
DATA_FILE = "data.mdb"


class StoreError(Exception):
    """The store cannot be opened, read or written."""


class Transaction:
    """A consistent view of every table; in a write, all of it lands or none."""

    def __init__(self, handle: Any, tables: dict[str, Any]) -> None:
        self._handle = handle
        self._tables = tables

    @property
    def version(self) -> int:
        """Equal in two reads when nothing was written in between."""
        return int(self._handle.id())

    def get(self, table: str, key: bytes) -> bytes | None:
        value: bytes | None = self._handle.get(key, db=self._tables[table])
        return value

    def require(self, table: str, keys: Sequence[bytes]) -> list[bytes]:
        """The values of keys that other records promise to exist."""
        pairs = self._handle.cursor(self._tables[table]).getmulti(keys)
        if len(pairs) < len(keys):
            raise StoreError(f"it is damaged: a record of the table '{table}' is missing")
        return [value for _, value in pairs]

    def put(self, table: str, key: bytes, value: bytes) -> None:
        self._handle.put(key, value, db=self._tables[table])

    def delete(self, table: str, key: bytes) -> None:
        self._handle.delete(key, db=self._tables[table])

    def delete_prefix(self, table: str, prefix: bytes) -> None:
        cursor = self._handle.cursor(self._tables[table])
        while cursor.set_range(prefix) and cursor.key().startswith(prefix):
            cursor.delete()

    def items(self, table: str, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The records whose keys start with `prefix`, in key order."""
        cursor = self._handle.cursor(self._tables[table])
        found = cursor.set_range(prefix)
        while found and cursor.key().startswith(prefix):
            yield cursor.item()
            found = cursor.next()

    def count(self, table: str) -> int:
        return int(self._handle.stat(self._tables[table])["entries"])


class Store:
    """One folder's LMDB. Get it with `Store.open`: a process may open a folder only once."""

    _opened: ClassVar["WeakValueDictionary[tuple[int, int], Store]"] = WeakValueDictionary()

    def __init__(self, folder: Path, tables: Sequence[str], *, create: bool) -> None:
        self.folder = folder
        with _translated_errors():
            self._environment = _open_environment(folder, len(tables))
            self._check_length()
            fresh = create and not self._environment.stat()["entries"]
            try:
                self._tables = self._open_tables(tables, create=fresh)
            except lmdb.NotFoundError:
                self._environment.close()
                raise StoreError("it holds another program's data, or another format") from None

    @classmethod
    def open(cls, folder: Path, tables: Sequence[str], *, create: bool = False) -> "Store":
        """The folder's store, which closes when nothing refers to it any more."""
        with _translated_errors():
            if create:
                folder.mkdir(parents=True, exist_ok=True)
                if not (folder / DATA_FILE).exists():
                    (folder / DATA_FILE).touch()
            elif not (folder / DATA_FILE).is_file() or not (folder / DATA_FILE).stat().st_size:
                raise StoreError("it does not exist")
            status = (folder / DATA_FILE).stat()
        identity = status.st_dev, status.st_ino
        store = cls._opened.get(identity) or cls(folder, tables, create=create)
        cls._opened[identity] = store
        return store

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with _translated_errors(), self._environment.begin() as handle:
            yield Transaction(handle, self._tables)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Waits for any other writer. The commit is on disk when the block ends."""
        if self._environment.flags()["readonly"]:
            raise StoreError("it is read-only")
        with _translated_errors():
            self._environment.reader_check()  # a dead reader would pin every freed page
            with self._environment.begin(write=True) as handle:
                yield Transaction(handle, self._tables)

    @property
    def size_bytes(self) -> int:
        return (self.folder / DATA_FILE).stat().st_size

    def _open_tables(self, names: Sequence[str], *, create: bool) -> dict[str, Any]:
        environment = self._environment
        if not create:
            return {name: environment.open_db(name.encode(), create=False) for name in names}
        with environment.begin(write=True) as handle:
            return {name: environment.open_db(name.encode(), txn=handle) for name in names}

    def _check_length(self) -> None:
        """Reading past the end of a cut file would kill the process with SIGBUS."""
        pages = self._environment.info()["last_pgno"] + 1
        if self.size_bytes < pages * self._environment.stat()["psize"]:
            self._environment.close()
            raise StoreError(f"it is damaged: {DATA_FILE} is cut short")


def _open_environment(folder: Path, tables: int) -> Any:
    options: dict[str, Any] = {"map_size": _map_bytes(), "max_dbs": tables, "readahead": False}
    try:
        return lmdb.open(str(folder), lib_version=0, create=False, **options)
    except lmdb.ReadonlyError:
        return lmdb.open(str(folder), readonly=True, lock=False, **options)


def _map_bytes() -> int:
    """The map costs address space alone, so it is made once at full size and never resized."""
    if sys.platform == "win32":
        return MAX_BYTES
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return MAX_BYTES if limit == resource.RLIM_INFINITY else min(MAX_BYTES, limit // 4)


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (lmdb.Error, OSError) as error:
        raise StoreError(str(error)) from error
