"""One LMDB file with named tables, whose failures all become `StoreError`."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import lmdb

MAX_BYTES = 1 << 40
DATA_FILE = "data.mdb"
LOCK_FILE = "lock.mdb"
LOCK_BYTES = 1 << 16  # LMDB fits about 1,000 readers into this


class StoreError(Exception):
    """The store cannot be opened, read or written."""


class Environment:
    """Get it with `Environment.open`: a process may open a file only once."""

    _opened: ClassVar["WeakValueDictionary[tuple[int, int], Environment]"] = WeakValueDictionary()
    _opening: ClassVar[Lock] = Lock()
    _serials: ClassVar["count[int]"] = count()

    def __init__(self, folder: Path, tables: Sequence[str], *, create: bool) -> None:
        self.file = folder / DATA_FILE
        self.serial = next(self._serials)
        self._refusal = ""  # why it cannot be written
        self._lmdb = self._open_lmdb(folder, len(tables))
        try:
            self._check_length()
            self.tables = self._open_tables(tables, create=create)
        except BaseException:
            self._lmdb.close()
            raise

    @classmethod
    def open(cls, folder: Path, tables: Sequence[str], *, create: bool) -> "Environment":
        """The folder's environment, which closes when nothing refers to it any more."""
        file = folder / DATA_FILE
        with translated_errors(), cls._opening:
            if create and not file.exists():
                folder.mkdir(parents=True, exist_ok=True)
                file.touch()
            if not create and not (file.is_file() and file.stat().st_size):
                raise StoreError("it does not exist")
            status = file.stat()
            identity = status.st_dev, status.st_ino
            environment = cls._opened.get(identity) or cls(folder, tables, create=create)
            cls._opened[identity] = environment
            return environment

    @contextmanager
    def read(self) -> Iterator[Any]:
        with translated_errors(), self._lmdb.begin(buffers=True) as handle:
            yield handle

    @contextmanager
    def write(self) -> Iterator[Any]:
        """Waits for any other writer. The commit is on disk when the block ends."""
        if self._refusal:
            raise StoreError(f"it cannot be written: {self._refusal}")
        with translated_errors():
            self._lmdb.reader_check()  # a dead reader would pin every freed page
            with self._lmdb.begin(write=True) as handle:
                yield handle
            if self._missing_bytes():
                with self._lmdb.begin(write=True):  # spares every reader `_check_length`'s walk
                    if missing := self._missing_bytes():
                        os.truncate(self.file, self.file.stat().st_size + missing)

    def faults(self) -> list[str]:
        """What is wrong with the file's pages, found without mapping them."""
        from lmdb.verify import VerifyError, verify

        with self.read():  # keeps writers off the pages that are walked
            while True:
                size_bytes = self.file.stat().st_size
                try:
                    found: list[str] = verify(str(self.file))  # type: ignore[no-untyped-call]
                except VerifyError as error:
                    found = [str(error)]
                if not found or self.file.stat().st_size == size_bytes:
                    return found  # else a commit may have come between its look at size and root

    def _open_lmdb(self, folder: Path, tables: int) -> Any:
        options: dict[str, Any] = {"map_size": _map_bytes(), "max_dbs": tables, "readahead": False}
        try:
            # LMDB would map a sparse lock file, and die of SIGBUS if the disk is full.
            lock = folder / LOCK_FILE
            if not (lock.exists() and lock.stat().st_size):
                with lock.open("ab") as file:
                    file.write(bytes(LOCK_BYTES))
            return lmdb.open(str(folder), lib_version=0, create=False, **options)
        except (OSError, lmdb.ReadonlyError) as error:
            if not self.file.stat().st_size:
                raise
            self._refusal = str(error).removeprefix(f"{folder}: ")
            return lmdb.open(str(folder), readonly=True, lock=False, **options)

    def _open_tables(self, names: Sequence[str], *, create: bool) -> dict[str, Any]:
        if self._lmdb.stat()["entries"]:
            try:
                return {name: self._lmdb.open_db(name.encode(), create=False) for name in names}
            except (lmdb.NotFoundError, lmdb.IncompatibleError):
                raise StoreError("it holds another program's data, or another format") from None
        if not create:
            raise StoreError("it does not exist")
        with self.write() as handle:
            return {name: self._lmdb.open_db(name.encode(), txn=handle) for name in names}

    def _check_length(self) -> None:
        """Reading past the end of a cut file would kill the process with SIGBUS.

        A sound file is short too when a commit freed its last pages before writing them.
        """
        if self._missing_bytes() and self.faults():
            raise StoreError(f"it is damaged: {DATA_FILE} is cut short")

    def _missing_bytes(self) -> int:
        """0 once compaction has retired the file."""
        needed: int = (self._lmdb.info()["last_pgno"] + 1) * self._page_bytes
        try:
            return max(needed - self.file.stat().st_size, 0)
        except FileNotFoundError:
            return 0

    @property
    def _page_bytes(self) -> int:
        return int(self._lmdb.stat()["psize"])


def _map_bytes() -> int:
    """The map costs address space alone, so it is made once at full size and never resized."""
    if sys.platform == "win32":
        return MAX_BYTES
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return MAX_BYTES if limit == resource.RLIM_INFINITY else min(MAX_BYTES, limit // 4)


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except (lmdb.InvalidError, lmdb.VersionMismatchError) as error:
        raise StoreError(f"it is damaged, or no catalogue: {DATA_FILE} is not LMDB's") from error
    except (lmdb.CorruptedError, lmdb.PageNotFoundError) as error:
        raise StoreError(f"it is damaged: {error}") from error
    except lmdb.MapFullError as error:
        raise StoreError(f"it has reached the limit of {_map_bytes():,} bytes") from error
    except lmdb.Error as error:
        # LMDB reports a write that the disk cut short as a plain input/output error.
        hint = "a write failed, so the disk may be full: " if "commit" in str(error) else ""
        raise StoreError(f"{hint}{error}") from error
    except OSError as error:
        raise StoreError(str(error)) from error
