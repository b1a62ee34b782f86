"""The catalogue: the one object that holds state. Heavy modules load when first needed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TYPE_CHECKING, Unpack

from threadpoolctl import ThreadpoolController

from shingle import calibration, merging, similarity, upkeep, verifying
from shingle.analysis import Listening, analyse, timbre_of
from shingle.background import Thresholds
from shingle.database import Database
from shingle.decoding import Samples, Source, find_audio
from shingle.errors import AudioError
from shingle.indexing import Entry, Indexer, Progress
from shingle.records import FORMAT, IN_MEMORY, LFCC, PCP
from shingle.results import (
    DuplicateGroup,
    Event,
    IndexSummary,
    Label,
    Neighbour,
    Removal,
    Result,
    Track,
)
from shingle.settings import PRESETS, TIMBRE_RERANK, Choices, Options, Preset, Rerank, Settings
from shingle.timbre import Timbre
from shingle.workers import run_each

if TYPE_CHECKING:
    from shingle.snapshot import FolderSnapshot

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Info:
    folder: str
    format: int
    tracks: int
    seconds: float
    size_bytes: int
    settings: Settings
    thresholds: Thresholds


class Catalogue:
    """A folder of indexed tracks. Any number of processes may read and write it at once.

    With `create`, a missing catalogue is made, from `settings` (a preset's name or a record).
    `references` names another catalogue whose tracks are the reranker's reference set.
    """

    def __init__(
        self,
        folder: AnyPath,
        *,
        create: bool = False,
        settings: Preset | Settings | None = None,
        references: AnyPath | None = None,
    ) -> None:
        chosen = PRESETS[settings] if isinstance(settings, str) else settings
        self._database = Database(Path(folder).absolute(), create=create, settings=chosen)
        self._references = Database(Path(references).absolute()) if references else None
        self._snapshot: FolderSnapshot | None = None
        self._querying = Lock()

    def __len__(self) -> int:
        with self._database.read() as records:
            return len(records)

    def index(
        self, *paths: AnyPath, jobs: int | None = None, progress: Progress | None = None
    ) -> IndexSummary:
        """Add files, and the audio in folders. Files that fail are named in the summary."""
        found = find_audio(paths)
        indexer = Indexer(self._database, progress)
        indexer.summary.passed_over = found.passed_over
        indexer.index_files(found.files, jobs=jobs)
        return indexer.summary

    def add(self, name: str, samples: Samples) -> None:
        """Add audio from memory. `name` stands where a path would, and replaces its namesake."""
        digest = sha256(repr((samples.rate_hz, samples.data.shape, samples.data.dtype)).encode())
        digest.update(samples.data.tobytes())
        self._add(name, samples, digest.hexdigest())

    def query(self, source: Source, **choices: Unpack[Choices]) -> Result:
        """What a file or array copies, remixes or covers. Raises `AudioError` if it is unusable."""
        from shingle.querying import Query

        options = Options(**choices)
        listening = Listening(source, self._database.settings)
        with self._searching() as snapshot:
            query = Query(snapshot, options)
            for block in listening:
                query.push(block.bands)
            query.finish()
            matches = query.matches(listening.seconds)
        name = "samples" if isinstance(source, Samples) else os.fspath(source)
        return Result(name, listening.seconds, matches, tuple(listening.recording.warnings))

    def query_many(
        self, paths: Iterable[AnyPath], *, jobs: int | None = None, **choices: Unpack[Choices]
    ) -> Iterator[Result]:
        """A result for each file, and for the audio in each folder, in order and in parallel.

        A file that is unusable gets a result with its `error`.
        """
        Options(**choices)  # refuses a wrong choice before any worker starts
        names = [file for path in paths for file in find_audio([path]).files]
        if len(names) == 1:  # a worker would double the time to start
            yield _attempt(self, choices, names[0])
            return
        folders = self._database.folder, self._references.folder if self._references else None
        for name, answer in run_each(partial(_query_in_worker, folders, choices), names, jobs=jobs):
            yield Result(name, error=str(answer)) if isinstance(answer, AudioError) else answer

    def monitor(self, source: AnyPath, *, patience_seconds: float = 60) -> Iterator[Event]:
        """Events as matches start and end in a pipe ("-"), a growing file or a stream's URL.

        A file or stream that brings no audio for `patience_seconds` has ended.
        """
        from shingle.decoding.live import live_blocks
        from shingle.monitoring import watch

        settings = self._database.settings
        blocks = live_blocks(os.fspath(source), settings.rate_hz, patience_seconds)
        return watch(blocks, settings, self._searching)

    def similar(
        self, source: Source, *, count: int = 10, rerank: Rerank = TIMBRE_RERANK
    ) -> list[Neighbour]:
        """The tracks whose timbre is nearest, which says nothing about shared audio or tunes."""
        timbre = sum(map(timbre_of, Listening(source, self._database.settings)), Timbre())
        if not timbre.frames:
            raise AudioError("it holds only silence")
        references = self._reference_timbres()
        with self._database.read() as records:
            return similarity.similar(timbre, records, references, method=rerank, count=count)

    def hubs(self) -> similarity.Hubs:
        """How hubs distort `similar`, before and after each reranking."""
        references = self._reference_timbres()
        with self._database.read() as records:
            return similarity.hubs(records, references)

    def calibrate(self, *, false_positive_rate: float | None = None) -> dict[str, calibration.Fit]:
        """Refit both background models, and store the thresholds that follow.

        `false_positive_rate` is that of LFCC shingles; by default it stays as it is.
        """
        with self._database.read() as records:
            old = records.thresholds()
            rate = (
                old.lfcc.false_positive_rate if false_positive_rate is None else false_positive_rate
            )
            lfcc = calibration.fit(records, LFCC, rate)
            pcp = calibration.fit(records, PCP, old.pcp.false_positive_rate)
        with self._database.write() as records:
            records.put_thresholds(Thresholds(lfcc.gate, pcp.gate))
        return {"LFCC": lfcc, "PCP": pcp}

    def dupes(self, *, progress: Progress | None = None) -> list[DuplicateGroup]:
        """Identical files, other encodings, edits, and tracks contained in others."""
        from shingle.dupes import find_dupes

        with self._searching() as snapshot:
            return find_dupes(snapshot, progress)

    def label(self, *labels: Label) -> list[str]:
        """Give tracks your own ids and metadata. Returns the paths that are not indexed."""
        return upkeep.label(self._database, labels)

    def remove(
        self, *paths: AnyPath, ids: Iterable[str] = (), missing: bool = False, dry_run: bool = False
    ) -> Removal:
        """Forget files, whole folders, and tracks by your id or their SHA-256.

        With `missing`, only the files that are gone: of those named, or else of all.
        """
        named = [os.fspath(path) for path in paths]
        wanted = [ids] if isinstance(ids, str) else list(ids)
        return upkeep.remove(self._database, named, wanted, missing=missing, dry_run=dry_run)

    def merge(self, source: "Catalogue") -> merging.MergeSummary:
        """Add the tracks of a catalogue that has the same settings. This calibration stays."""
        return merging.merge(self._database, source._database)

    def compact(self) -> int:
        """Give back the space of removed tracks and freed pages, and return it in bytes."""
        return upkeep.compact(self._database)

    def backup(self, folder: AnyPath) -> None:
        """Write a compact copy, as of one moment, to a new or empty folder."""
        upkeep.back_up(self._database, Path(folder).absolute())

    def verify(self) -> list[str]:
        """What is wrong with the catalogue, a line for each fault."""
        return verifying.faults(self._database)

    def tracks(self) -> list[Track]:
        """In the order of their paths."""
        with self._database.read() as records:
            return sorted((track for _, track in records.tracks()), key=lambda track: track.path)

    def track(self, path: str) -> Track | None:
        """The track that is indexed under a path, spelt as in a match."""
        with self._database.read() as records:
            known = records.at_path(path)
            return records.track(known[0]) if known else None

    def info(self) -> Info:
        database = self._database
        with database.read() as records:
            sizes = len(records), records.seconds, database.store.size_bytes
            return Info(
                str(database.folder), FORMAT, *sizes, database.settings, records.thresholds()
            )

    @contextmanager
    def _searching(self) -> Iterator["FolderSnapshot"]:
        """The catalogue as it is now, for one search at a time."""
        from shingle.snapshot import FolderSnapshot

        with self._querying, self._database.read() as records, _blas().limit(limits=1):
            if not self._snapshot or self._snapshot.version != records.transaction.version:
                self._snapshot = FolderSnapshot(self._database, records, self._references)
            self._snapshot.records = records
            yield self._snapshot

    def _add(self, name: str, source: Source, digest: str) -> list[str]:
        """Analyse one source in this process, and return its warnings."""
        with _blas().limit(limits=1):
            analysis = analyse(source, self._database.settings, self._database.hashers)
        indexer = Indexer(self._database)
        indexer.queue(Entry(name, IN_MEMORY, digest), analysis)
        indexer.commit()
        return analysis.warnings

    def _reference_timbres(self) -> list[Timbre]:
        with (self._references or self._database).read() as records:
            return similarity.reference_timbres(records)


def compare(suspect: Source, original: Source, **choices: Unpack[Choices]) -> Result:
    """Whether `suspect` copies, remixes or covers `original`. No catalogue is needed."""
    with TemporaryDirectory(prefix="shingle-", ignore_cleanup_errors=True) as folder:
        catalogue = Catalogue(folder, create=True)
        name = "original" if isinstance(original, Samples) else os.path.abspath(original)  # noqa: PTH100
        try:
            warnings = catalogue._add(name, original, sha256().hexdigest())
        except AudioError as error:
            raise AudioError(f"{name}: {error}") from error
        result = catalogue.query(suspect, **choices)
        return replace(result, warnings=(*result.warnings, *(f"{name}: {w}" for w in warnings)))


def _attempt(catalogue: Catalogue, choices: Choices, name: str) -> Result:
    try:
        return catalogue.query(name, **choices)
    except AudioError as error:
        return Result(name, error=str(error))


def _query_in_worker(folders: tuple[Path, Path | None], choices: Choices, name: str) -> Result:
    return _attempt(_worker_catalogue(*folders), choices, name)


@cache
def _worker_catalogue(folder: Path, references: Path | None) -> Catalogue:
    return Catalogue(folder, references=references)


_blas = cache(ThreadpoolController)
