"""An open catalogue folder: its store, and the settings and hash planes that it was made with."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from shingle.errors import CatalogueError
from shingle.settings import Settings
from shingle.shingler.lfcc import COEFFICIENTS
from shingle.storage.parts import MANIFEST, Answer, Parts
from shingle.storage.records import TABLES, Records
from shingle.storage.rows import FORMAT
from shingle.units import SHINGLE_FRAMES
from shingle_index import VectorIndex
from shingle_index.hashing import Hasher
from shingle_index.store import Store, StoreError, Transaction


class Database(Parts):
    def __init__(self, folder: Path, *, create: bool = False, settings: Settings | None = None):
        """`settings` are those of a new catalogue; an existing one has to agree with them."""
        self.folder = folder
        if os.path.exists(folder / MANIFEST):  # noqa: PTH110 (Path.exists raises if access is denied)
            cause = "it is in shards, which need --scheduler and cannot be references"
            raise CatalogueError(cause, folder)
        with self.errors():
            self.store = Store(folder, TABLES, create=create)
        if create:
            self._initialise(settings or Settings())
        with self.read() as records:
            self.settings, self._hashers = records.settings(), records.hashers()
            # Reading checks them, and these are all the small records that every answer needs.
            _ = records.calibration(), records.seconds
        self.require(settings)
        self.indexes = [VectorIndex(self.store, h, space) for space, h in enumerate(self._hashers)]

    @property
    def hashers(self) -> list[Hasher]:
        return self._hashers

    def run(self, calls: Mapping[int, Callable[["Database"], Answer]]) -> list[Answer]:
        return [call(self) for call in calls.values()]

    def close(self) -> None:
        self.store.close()

    @contextmanager
    def read(self) -> Iterator[Records]:
        with self.errors(), self.store.read() as transaction:
            yield Records(transaction)

    def change(self, function: Callable[[Records], Answer]) -> Answer:
        """Commit what `function` writes, in today's format. It may be called more than once."""

        def write(transaction: Transaction) -> Answer:
            records = Records(transaction, self.indexes)
            records.upgrade()
            answer = function(records)
            records.finish()
            return answer

        with self.errors():
            answer = self.store.change(write)
            for index in self.indexes:
                index.settle()
        return answer

    def upgrade(self) -> None:
        with self.read() as records:
            is_old = records.format < FORMAT
        if is_old:
            self.change(len)

    def _initialise(self, settings: Settings) -> None:
        with self.read() as records:
            if records.format:
                return
        lfcc_dimensions = COEFFICIENTS * (settings.temporal_terms or SHINGLE_FRAMES)
        covers = settings.covers
        pcp_dimensions = covers.shingle_dimensions if settings.aligned else 12 * SHINGLE_FRAMES
        hashers = [
            Hasher.random(lfcc_dimensions, tables=settings.tables, seed=0),
            Hasher.random(pcp_dimensions, tables=covers.tables, seed=1),
        ]

        def initialise(transaction: Transaction) -> None:
            if not (records := Records(transaction)).format:  # or another process was quicker
                records.initialise(settings, hashers)

        with self.errors():
            self.store.change(initialise)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Name this catalogue in the store's errors."""
        try:
            yield
        except StoreError as error:
            raise CatalogueError(str(error), self.folder) from error
        except CatalogueError as error:
            raise CatalogueError(error.cause, error.folder or self.folder) from error
