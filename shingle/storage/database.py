"""An open catalogue folder: its store, and the settings and hash planes that it was made with."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from shingle.background.model import shipped_thresholds
from shingle.errors import CatalogueError
from shingle.settings import Settings, first_difference
from shingle.shingler.lfcc import COEFFICIENTS
from shingle.storage.parts import MANIFEST, Answer, Parts
from shingle.storage.records import SPACES, TABLES, Records
from shingle.units import SHINGLE_FRAMES
from shingle_index import postings
from shingle_index.hashing import Hasher
from shingle_index.store import Store, StoreError


class Database(Parts):
    def __init__(self, folder: Path, *, create: bool = False, settings: Settings | None = None):
        """`settings` are those of a new catalogue; an existing one has to agree with them."""
        self.folder = folder
        if os.path.exists(folder / MANIFEST):  # noqa: PTH110 (Path.exists raises if access is denied)
            raise sharded_error(folder)
        with self.errors():
            self.store = Store(folder, TABLES, create=create)
        if create:
            self._initialise(settings or Settings())
        with self.read() as records:
            self.settings = records.settings()
            if settings and (difference := first_difference(self.settings, settings)):
                raise CatalogueError(f"it was made with other settings: {difference}")

    @cached_property
    def hashers(self) -> list[Hasher]:
        with self.read() as records:
            return records.hashers()

    def run(self, calls: Mapping[int, Callable[["Database"], Answer]]) -> list[Answer]:
        return [call(self) for call in calls.values()]

    @contextmanager
    def read(self) -> Iterator[Records]:
        with self.errors(), self.store.read() as transaction:
            yield Records(transaction)

    @contextmanager
    def write(self) -> Iterator[Records]:
        with self.errors():
            with self.store.write() as transaction:
                yield Records(transaction)
            for space in SPACES:
                postings.settle(self.store, space)

    def _initialise(self, settings: Settings) -> None:
        with self.read() as records:
            if not records.is_blank:
                return
        lfcc_dimensions = COEFFICIENTS * (settings.temporal_terms or SHINGLE_FRAMES)
        covers = settings.covers
        pcp_dimensions = covers.shingle_dimensions if settings.aligned else 12 * SHINGLE_FRAMES
        hashers = [
            Hasher.random(lfcc_dimensions, tables=settings.tables, seed=0),
            Hasher.random(pcp_dimensions, tables=covers.tables, seed=1),
        ]
        with self.write() as records:
            if records.is_blank:  # another process may have been quicker
                records.initialise(settings, hashers, shipped_thresholds(settings))

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Name this catalogue in the store's errors."""
        try:
            yield
        except StoreError as error:
            raise CatalogueError(str(error), self.folder) from error
        except CatalogueError as error:
            raise CatalogueError(error.cause, error.folder or self.folder) from error


def sharded_error(folder: Path) -> CatalogueError:
    commands = "index, query, list, info, label, remove, merge, compact and verify"
    return CatalogueError(f"it is in shards, which only {commands} reach, with --scheduler", folder)
