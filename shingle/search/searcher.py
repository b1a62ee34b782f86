"""Run queries against a catalogue that may change, and keep what they cache while it does not."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, TypeVar
from uuid import UUID, uuid4

from threadpoolctl import ThreadpoolController

from shingle import decoding
from shingle.decoding import Samples, SoundTrack, Source
from shingle.errors import AudioError
from shingle.results import Result
from shingle.runtime.workers import ONE_THREAD
from shingle.search.streams import StreamAnswer, combined
from shingle.settings import Options, Settings
from shingle.shingler.listening import Listening
from shingle.storage.database import Database

if TYPE_CHECKING:
    from shingle.search.snapshot import FolderSnapshot, Snapshot

Answer = TypeVar("Answer")

EMPTY = "the catalogue is empty, so nothing can match"

_blas = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """Finding the library takes 20 ms, which the command line and its workers can spare."""
    return nullcontext() if ONE_THREAD.items() <= os.environ.items() else _blas().limit(limits=1)


class Searcher(ABC):
    def __init__(self, settings: Settings, references: Path | None) -> None:
        self.references = Database(references) if references else None
        self.folders = [references] if references else []  # that it opens, wherever it runs
        self.settings = settings
        self._lock = Lock()

    @abstractmethod
    def searching(self) -> AbstractContextManager["Snapshot"]:
        """The catalogue as it is now, for one search at a time."""

    @abstractmethod
    def opener(self) -> Callable[[], "Searcher"]:
        """Makes the like of this searcher in another process."""

    def run(self, work: Callable[["Snapshot"], Answer]) -> Answer:
        """`work` may be started again, if a track that it needs is removed from a shard."""
        with self.searching() as snapshot:
            return work(snapshot)

    def query(self, source: Source, options: Options, jobs: int) -> Result:
        """`jobs` threads share a long one."""
        return self.run(partial(self._result, source, options, jobs))

    def _result(self, source: Source, options: Options, jobs: int, snapshot: "Snapshot") -> Result:
        """Each sound track of a file is a query of its own, with a share of the false alarms."""
        sources = [source] if isinstance(source, Samples) else decoding.sound_tracks(source)
        rate = (options.false_alarm_rate or self.settings.false_alarm_rate) / len(sources)
        options = replace(options, false_alarm_rate=rate) if sources[1:] else options
        answers = [self._answer(snapshot, each, options, jobs) for each in sources]
        name = "samples" if isinstance(source, Samples) else os.fspath(source)
        result = combined(name, answers, options.nearest)
        return result if snapshot.tracks else replace(result, warnings=(*result.warnings, EMPTY))

    def _answer(
        self, snapshot: "Snapshot", source: Source, options: Options, jobs: int
    ) -> StreamAnswer:
        from shingle.search.query import Query

        stream = source.stream if isinstance(source, SoundTrack) else None
        listening, query = Listening(source, self.settings), Query(snapshot, options)
        try:
            query.hear(listening, jobs)
        except AudioError as error:
            if stream is None:
                raise
            return StreamAnswer(stream, 0, (), [str(error)], is_silent=True)
        seconds, warnings = listening.seconds, listening.recording.warnings
        return StreamAnswer(stream, seconds, query.matches(seconds), warnings, listening.is_silent)


class FolderSearcher(Searcher):
    def __init__(self, database: Database, references: Path | None = None) -> None:
        super().__init__(database.settings, references)
        self.database = database
        self.folders.insert(0, database.folder)
        self._snapshot: FolderSnapshot | None = None
        self._pid = os.getpid()

    @contextmanager
    def searching(self) -> Iterator["FolderSnapshot"]:
        from shingle.search.snapshot import FolderSnapshot

        if self._pid != os.getpid():  # forked, perhaps in the middle of another thread's search
            self._pid, self._lock, self._snapshot = os.getpid(), Lock(), None
        with self._lock, self.database.read() as records, one_blas_thread():
            if not self._snapshot or self._snapshot.version != records.transaction.version:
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
    jobs: int = 1  # for each query
    id: UUID = field(default_factory=uuid4)

    def __call__(self, source: Source) -> Result:
        return _searcher(self).query(source, self.options, self.jobs)


@lru_cache(2)
def _searcher(batch: Batch) -> Searcher:
    return batch.opener()


def _open_folder(folder: Path, references: Path | None = None) -> Searcher:
    return FolderSearcher(Database(folder), references)
