"""Run queries against a catalogue that may change, and keep what they cache while it does not."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

from threadpoolctl import ThreadpoolController

from shingle.decoding import Samples, Source
from shingle.results import Result
from shingle.runtime.workers import ONE_THREAD
from shingle.settings import Options, Settings
from shingle.shingler.listening import Listening
from shingle.storage.database import Database

if TYPE_CHECKING:
    from shingle.search.snapshot import FolderSnapshot, Snapshot

_blas = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """Finding the library takes 20 ms, which the command line and its workers can spare."""
    return nullcontext() if ONE_THREAD.items() <= os.environ.items() else _blas().limit(limits=1)


class Searcher(ABC):
    def __init__(self, settings: Settings, references: Path | None) -> None:
        self.references = Database(references) if references else None
        self.folders = [references] if references else []  # that it opens, wherever it runs
        self._settings = settings
        self._lock = Lock()

    @abstractmethod
    def searching(self) -> AbstractContextManager["Snapshot"]:
        """The catalogue as it is now, for one search at a time."""

    @abstractmethod
    def opener(self) -> Callable[[], "Searcher"]:
        """Makes the like of this searcher in another process."""

    def query(self, source: Source, options: Options) -> Result:
        from shingle.search.query import Query

        listening = Listening(source, self._settings)
        with self.searching() as snapshot:
            query = Query(snapshot, options)
            for block in listening:
                query.push(block.bands)
            query.finish()
            matches = query.matches(listening.seconds)
        name = "samples" if isinstance(source, Samples) else os.fspath(source)
        return Result(name, listening.seconds, matches, tuple(listening.recording.warnings))


class FolderSearcher(Searcher):
    def __init__(self, database: Database, references: Path | None = None) -> None:
        super().__init__(database.settings, references)
        self.database = database
        self.folders.insert(0, database.folder)
        self._snapshot: FolderSnapshot | None = None

    @contextmanager
    def searching(self) -> Iterator["FolderSnapshot"]:
        from shingle.search.snapshot import FolderSnapshot

        with self._lock, self.database.read() as records, one_blas_thread():
            if self._snapshot and self._snapshot.version != records.transaction.version:
                self._snapshot.discard()
                self._snapshot = None
            if not self._snapshot:
                self._snapshot = FolderSnapshot(self.database, records, self.references)
            self._snapshot.records = records
            yield self._snapshot

    def opener(self) -> Callable[[], Searcher]:
        return partial(_open_folder, *self.folders)


@dataclass(frozen=True)
class Batch:
    """Answers one batch's queries in worker processes, which may outlive it and its catalogue."""

    opener: Callable[[], Searcher] = field(compare=False)
    options: Options
    id: UUID = field(default_factory=uuid4)

    def __call__(self, path: str) -> Result:
        return _searcher(self).query(path, self.options)


@lru_cache(2)
def _searcher(batch: Batch) -> Searcher:
    return batch.opener()


def _open_folder(folder: Path, references: Path | None = None) -> Searcher:
    return FolderSearcher(Database(folder), references)
