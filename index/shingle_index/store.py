"""A folder of named tables, which many processes may read, write and compact at once.

An LMDB file never shrinks, and cannot be swapped under the processes that have it open. So
compaction writes a new *generation* in a subfolder, and publishes it by one rename while it holds
the old one's write lock. Every transaction runs on the newest generation. Generation 0 is the
folder itself.
"""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar
from uuid import uuid4

from shingle_index.environment import (
    DATA_FILE,
    LOCK_FILE,
    Environment,
    OutgrownError,
    StoreError,
    translated_errors,
)

__all__ = ["DATA_FILE", "Row", "Store", "StoreError", "Transaction"]

Answer = TypeVar("Answer")
GROWTH = 1.5  # of a map that is full
COMMIT_BYTES = 32 << 20  # of a copy; LMDB keeps a transaction's pages in memory
Row = tuple[str, bytes, bytes]  # table, key and value
_GENERATION = re.compile(r"generation-([0-9]+)")
_DRAFT = re.compile(r"draft-[0-9a-f]{32}")


class Transaction:
    """A consistent view of every table; in a write, all of it lands or none."""

    def __init__(self, handle: Any, environment: Environment) -> None:
        self._handle = handle
        self._environment = environment  # stays registered for as long as its handle lives
        self._tables = environment.tables
        self.page_bytes = environment.page_bytes
        self.lock = RLock()  # threads that share a read have to take turns, says LMDB

    @property
    def used_bytes(self) -> int:
        """On Windows the file is longer, since it includes the room to grow."""
        return self._environment.used_bytes

    @property
    def version(self) -> int:
        """Equal in two reads when nothing was written in between, and the mapping is the same."""
        return self._environment.serial << 64 | int(self._handle.id())

    def get(self, table: str, key: bytes) -> bytes | None:
        value = self._handle.get(key, db=self._tables[table])
        return None if value is None else bytes(value)

    def require(self, table: str, keys: Iterable[bytes]) -> list[bytes]:
        """The values of keys that other records promise to exist."""
        return list(map(bytes, self.views(table, keys)))

    def views(self, table: str, keys: Iterable[bytes]) -> Iterator[memoryview]:
        """The same values. In a read they are not copied, and must not outlive it."""
        for key in keys:
            if (value := self._handle.get(key, db=self._tables[table])) is None:
                raise StoreError(f"it is damaged: a record of the table '{table}' is missing")
            yield value

    def expect(self, records: int) -> None:
        """Say that so many scattered records are about to be read."""
        self._environment.expect(records)

    def append(self, table: str, key: bytes, value: bytes) -> bool:
        """Leaves full pages behind, and is refused for any key but a new last one."""
        return bool(self._handle.put(key, value, append=True, db=self._tables[table]))

    def put(self, table: str, key: bytes, value: bytes) -> None:
        if not self.append(table, key, value):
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
        while found and (key := bytes(cursor.key())).startswith(prefix):
            yield key, bytes(cursor.value())
            found = cursor.next()

    def faults(self) -> list[str]:
        """What is wrong with the file's pages."""
        return self._environment.faults()

    def count(self, table: str) -> int:
        return int(self._handle.stat(self._tables[table])["entries"])


Rows = Callable[[Transaction], Iterable[Row]]


class Store:
    def __init__(self, folder: Path, tables: Sequence[str], *, create: bool = False) -> None:
        self.folder, self._tables = folder, tables
        self._min_map_bytes = 0
        self._current = self._open_newest(create=create)

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction(write=False)

    def write(self) -> AbstractContextManager[Transaction]:
        """Waits for any other writer. The commit is on disk when the block ends.

        The block fails if it fills the map, which `change` takes care of.
        """
        return self._transaction(write=True)

    def change(self, function: Callable[[Transaction], Answer]) -> Answer:
        """Commit what `function` writes. It is called again whenever the map had to grow."""
        while True:
            _, environment = self._newest()
            try:
                with self.write() as transaction:
                    return function(transaction)
            except OutgrownError:
                self._min_map_bytes = int(GROWTH * environment.map_bytes)
                if not environment.close(wait=True):
                    raise

    def close(self) -> None:
        """Let go of the files, unless a transaction is open. The next one opens them again."""
        self._current[1].close(wait=False)

    @property
    def size_bytes(self) -> int:
        with self.read() as transaction:
            return transaction.used_bytes

    def faults(self) -> list[str]:
        """What is wrong with the file's pages."""
        while True:
            generation = _newest_generation(self.folder)
            try:
                with self.read() as transaction:  # keeps writers off the pages that are walked
                    return transaction.faults()
            except StoreError:
                if generation == _newest_generation(self.folder):
                    raise

    def compact(self, rows: Rows) -> None:
        """Replace everything with `rows` of it, which come in key order within each table."""
        with self.write():
            self._sweep()
        with _draft(self.folder) as draft:
            # Opening a store waits for its writer, so first try without being one.
            with self.read() as transaction:
                copied = transaction.version
                self._fill(draft, rows(transaction))
            with self.write() as transaction:
                # A write's version is the one that its commit would make.
                if transaction.version != copied + 1 or not (draft / DATA_FILE).exists():
                    shutil.rmtree(draft, ignore_errors=True)
                    self._fill(draft, rows(transaction))
                _publish(draft, _home(self.folder, _newest_generation(self.folder) + 1))
        self.close()  # Windows deletes no file that is open
        with self.write():
            self._sweep()

    def copy(self, target: Path, rows: Rows) -> None:
        """Write `rows` of one moment into a folder, wholly or not at all.

        The draft lies inside it, since it may be a mount point or a link.
        """
        with _draft(target) as draft, self.read() as transaction:
            self._fill(draft, rows(transaction))
            _publish(draft / DATA_FILE, target / DATA_FILE)

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Transaction]:
        while True:
            generation, environment = self._newest()
            with ExitStack() as stack:
                try:
                    handle = stack.enter_context(
                        (environment.write if write else environment.read)()
                    )
                except OutgrownError:  # by another process
                    if environment.close(wait=True):
                        continue
                    raise
                except StoreError:
                    if generation == _newest_generation(self.folder):
                        raise
                    continue
                # A writer's wait may have been for the end of its generation.
                if not write or generation == _newest_generation(self.folder):
                    yield Transaction(handle, environment)
                    return

    def _fill(self, folder: Path, rows: Iterable[Row]) -> None:
        with closing(Store(folder, self._tables, create=True)) as copy:
            batch, room = list[Row](), COMMIT_BYTES
            for row in rows:
                batch.append(row)
                if (room := room - len(row[2])) <= 0:
                    copy.change(partial(_append, batch))
                    batch, room = [], COMMIT_BYTES
            copy.change(partial(_append, batch))

    def _sweep(self) -> None:
        """Delete older generations, and the drafts of compactions that were killed."""
        newest = _newest_generation(self.folder)
        for path in self.folder.iterdir():
            numbered = _GENERATION.fullmatch(path.name)
            if is_draft(path) or (numbered and int(numbered[1]) < newest):
                shutil.rmtree(path, ignore_errors=True)
            elif newest and path.name in (DATA_FILE, LOCK_FILE):
                with suppress(OSError):  # Windows keeps a file that is open, until the next sweep
                    path.unlink()

    def _newest(self) -> tuple[int, Environment]:
        if self._current[0] != _newest_generation(self.folder) or self._current[1].is_closed:
            self._current = self._open_newest(create=False)
        return self._current

    def _open_newest(self, *, create: bool) -> tuple[int, Environment]:
        while True:
            generation = _newest_generation(self.folder)
            home, is_new = _home(self.folder, generation), create and not generation
            try:
                return generation, Environment.open(
                    home, self._tables, create=is_new, min_map_bytes=self._min_map_bytes
                )
            except OutgrownError:  # by another process, in this very moment
                continue
            except StoreError:
                if generation == _newest_generation(self.folder):
                    raise


def draft_name() -> str:
    return f"draft-{uuid4().hex}"


def is_draft(path: Path) -> bool:
    return bool(_DRAFT.fullmatch(path.name))


def _append(rows: list[Row], transaction: Transaction) -> None:
    for table, key, value in rows:
        if not transaction.append(table, key, value):
            raise StoreError(f"it is damaged: the table '{table}' is out of order")


def _newest_generation(folder: Path) -> int:
    with translated_errors():
        try:
            names = os.listdir(folder)  # noqa: PTH208 (twice as fast, and every transaction does it)
        except (FileNotFoundError, NotADirectoryError):
            return 0
    return max((int(found[1]) for found in map(_GENERATION.fullmatch, names) if found), default=0)


def _home(folder: Path, generation: int) -> Path:
    return folder / f"generation-{generation}" if generation else folder


@contextmanager
def _draft(parent: Path) -> Iterator[Path]:
    draft = parent / draft_name()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path, target: Path) -> None:
    """Rename, durably: a power cut must not undo this once the old generation is deleted."""
    _sync(draft)
    draft.rename(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
