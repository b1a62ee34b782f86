"""One map of one LMDB file with named tables, whose failures all become `StoreError`.

A map never moves. To grow it, or to fork, it is closed, and the store opens the file again.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO
from weakref import WeakValueDictionary, finalize

import lmdb

from shingle_index.locking import Traffic, file_lock, free_writer_semaphore

DATA_FILE = "data.mdb"
LOCK_FILE = "lock.mdb"
LOCK_BYTES = 1 << 16  # LMDB fits about 1,000 readers into this
MIN_MAP_BYTES = 1 << 24
# Room to grow costs address space alone, but on Windows the file is as long as its map.
SPARE_BYTES = 0 if sys.platform == "win32" else 1 << 32
SEEK_BYTES = 1 << 18  # a disk reads about this much in order in the time of one record at random
ADVICE_BYTES = 1 << 17  # Linux may read no more than this for one piece of advice
CGROUP_LIMIT_FILE = Path("/sys/fs/cgroup/memory.max")
FORK_WAIT_SECONDS = 60  # for the transactions of other threads

_opened: "WeakValueDictionary[tuple[int, int], Environment]" = WeakValueDictionary()
_inherited: "list[Environment]" = []  # kept from being collected, which would close them
_serials = count()
_opening, _traffic, _forking = Lock(), Traffic(), list[ExitStack]()


class StoreError(Exception):
    """The store cannot be opened, read or written."""


class OutgrownError(StoreError):
    """The map is too small, or was closed. Nothing was written, and a larger one may do."""


class Environment:
    """Get it with `Environment.open`: a process may open a file only once."""

    def __init__(self, folder: Path, tables: Sequence[str], *, create: bool, map_bytes: int):
        self.file, self.map_bytes = folder / DATA_FILE, map_bytes
        self.serial = next(_serials)
        self._process = os.getpid()
        self._refusal = ""  # why it cannot be written
        self._is_read_ahead = False
        self._lock_file: BinaryIO
        with ExitStack() as undo:
            self._lmdb = undo.enter_context(self._open_lmdb(folder, len(tables), undo))
            self._close = finalize(self, undo.pop_all().close)
        self._close.atexit = False  # other threads may still be reading then
        try:
            self.page_bytes = int(self._lmdb.stat()["psize"])
            self._check_length()
            self.tables = self._open_tables(tables, create=create)
        except BaseException:
            self._close()
            raise

    @classmethod
    def open(
        cls, folder: Path, tables: Sequence[str], *, create: bool, min_map_bytes: int = 0
    ) -> "Environment":
        """The folder's environment, which closes when nothing refers to it any more."""
        file = folder / DATA_FILE
        with translated_errors(), _traffic.using(None), _opening:
            if create and not file.exists():
                folder.mkdir(parents=True, exist_ok=True)
                file.touch()
            if not create and not (file.is_file() and file.stat().st_size):
                raise StoreError("it does not exist")
            status = file.stat()
            identity = status.st_dev, status.st_ino
            if not (environment := _opened.get(identity)) or environment.is_closed:
                size = max(status.st_size + _spare_bytes(), min_map_bytes, MIN_MAP_BYTES)
                environment = _opened[identity] = cls(folder, tables, create=create, map_bytes=size)
            return environment

    @property
    def is_closed(self) -> bool:
        return not self._close.alive

    def close(self, *, wait: bool) -> bool:
        """Returns whether it is closed, which a transaction that is still open prevents."""
        with _traffic.halted(lambda used: used is self, None if wait else 0):
            if not _traffic.is_used(self) and self._process == os.getpid():
                self._close()
        return self.is_closed

    @contextmanager
    def read(self) -> Iterator[Any]:
        with self._in_use(), ExitStack() as held:
            if self._refusal:  # LMDB's writers cannot know of this reader, so they are held off
                held.enter_context(file_lock(self.file, exclusive=False))
            with self._lmdb.begin(buffers=True) as handle:
                version = handle.id()
                yield handle
            if self._refusal and self._lmdb.info()["last_txnid"] != version:
                raise StoreError("it was written during a read that could take no lock: try again")

    @contextmanager
    def write(self) -> Iterator[Any]:
        """Waits for any other writer. The commit is on disk when the block ends."""
        if self._refusal:
            raise StoreError(f"it cannot be written: {self._refusal}")
        with self._in_use(), file_lock(self.file, exclusive=True):
            free_writer_semaphore(self._lock_file)
            self._lmdb.reader_check()  # a dead reader would pin every freed page
            with self._lmdb.begin(write=True) as handle:
                yield handle
            if missing := self._missing_bytes():  # spares every reader `_check_length`'s walk
                os.truncate(self.file, self.file.stat().st_size + missing)

    @property
    def used_bytes(self) -> int:
        return int(self._lmdb.info()["last_pgno"] + 1) * self.page_bytes

    def expect(self, records: int) -> None:
        """Have the whole file read in order, once, if that beats seeking so many records.

        A file that would not stay in memory is left to be read a page at a time.
        """
        if self._is_read_ahead or records * SEEK_BYTES < (size := self.used_bytes):
            return
        self._is_read_ahead = True
        if sys.platform == "linux" and size <= _memory_bytes() * 3 // 4:
            with suppress(OSError), self.file.open("rb") as file:  # compaction may have retired it
                for start in range(0, size, ADVICE_BYTES):
                    os.posix_fadvise(file.fileno(), start, ADVICE_BYTES, os.POSIX_FADV_WILLNEED)

    def faults(self) -> list[str]:
        """What is wrong with the file's pages, found without mapping them. Call it in a read."""
        from lmdb.verify import VerifyError, verify

        while True:
            size_bytes = self.file.stat().st_size
            try:
                found: list[str] = verify(str(self.file))  # type: ignore[no-untyped-call]
            except VerifyError as error:
                found = [str(error)]
            if not found or self.file.stat().st_size == size_bytes:
                return found  # else a commit may have come between its look at size and root

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with translated_errors(), _traffic.using(self):
            if self.is_closed:
                raise OutgrownError("it was closed")
            if self._process != os.getpid():
                cause = "this process was forked in the middle of a read or a write of it"
                raise StoreError(f"{cause}: start processes with 'spawn'")
            yield

    def _open_lmdb(self, folder: Path, tables: int, undo: ExitStack) -> Any:
        options: dict[str, Any] = {
            "map_size": self.map_bytes + -self.map_bytes % (1 << 16),
            "max_dbs": tables,
            "readahead": False,
        }
        try:
            # LMDB would map a sparse lock file, and die of SIGBUS if the disk is full.
            with (folder / LOCK_FILE).open("ab") as file:
                file.write(b"" if file.tell() else bytes(LOCK_BYTES))
            # It stays open, since closing it would drop the locks that LMDB holds on it.
            self._lock_file = undo.enter_context((folder / LOCK_FILE).open("rb"))
            return lmdb.open(str(folder), lib_version=0, create=False, **options)
        except lmdb.LockError:  # LMDB tells readers apart by their process numbers
            self._refusal = (
                f"a process in another container has it open under the same number, {os.getpid()}; "
                "let the containers share one PID namespace"
            )
        except (OSError, lmdb.ReadonlyError) as error:
            if not self.file.stat().st_size:
                raise
            self._refusal = str(error).removeprefix(f"{folder}: ")
        with file_lock(self.file, exclusive=False):
            return lmdb.open(str(folder), readonly=True, lock=False, **options)

    def _open_tables(self, names: Sequence[str], *, create: bool) -> dict[str, Any]:
        with file_lock(self.file, exclusive=False):
            if self._lmdb.stat()["entries"]:
                if not self._refusal:  # the binding opens a table in a write of its own
                    free_writer_semaphore(self._lock_file)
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
        if self._missing_bytes():
            with self.read():
                if self.faults():
                    raise StoreError(f"it is damaged: {DATA_FILE} is cut short")

    def _missing_bytes(self) -> int:
        """0 once compaction has retired the file."""
        needed = self.used_bytes
        try:
            return max(needed - self.file.stat().st_size, 0)
        except FileNotFoundError:
            return 0


def _spare_bytes() -> int:
    if sys.platform == "win32":
        return SPARE_BYTES
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return SPARE_BYTES if limit == resource.RLIM_INFINITY else min(SPARE_BYTES, limit // 16)


def _memory_bytes() -> int:
    """The machine's, or the container's."""
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # no such file, or "max"
        return min(size, int(CGROUP_LIMIT_FILE.read_text()))
    return size


def _before_fork() -> None:
    """LMDB's handles are of no use to a child, and it cannot close them without harm."""
    halt = ExitStack()
    halt.enter_context(_traffic.halted(lambda _: True, FORK_WAIT_SECONDS))
    _forking.append(halt)
    for environment in list(_opened.values()):
        environment.close(wait=False)


def _after_fork() -> None:
    _forking.pop().close()


def _after_fork_in_child() -> None:
    global _opening, _traffic
    _after_fork()
    _opening, _traffic = Lock(), Traffic()  # other threads, which are gone, may have held them
    _inherited.extend(_opened.values())


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except (lmdb.InvalidError, lmdb.VersionMismatchError) as error:
        raise StoreError(f"it is damaged, or no catalogue: {DATA_FILE} is not LMDB's") from error
    except (lmdb.CorruptedError, lmdb.PageNotFoundError) as error:
        raise StoreError(f"it is damaged: {error}") from error
    except (lmdb.MapFullError, lmdb.MapResizedError) as error:
        raise OutgrownError("it outgrew its map while this thread was reading it") from error
    except lmdb.MemoryError as error:
        raise StoreError("there is not enough address space to map it") from error
    except lmdb.Error as error:
        # LMDB reports a write that the disk cut short as a plain input/output error.
        hint = "a write failed, so the disk may be full: " if "commit" in str(error) else ""
        raise StoreError(f"{hint}{error}") from error
    except OSError as error:
        raise StoreError(str(error)) from error
