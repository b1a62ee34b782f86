"""The catalogue: the one object that holds state. Heavy modules load when first needed."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self, Unpack

from shingle.background.model import Thresholds
from shingle.decoding import Samples, Source, find_audio
from shingle.errors import AudioError
from shingle.results import (
    DuplicateGroup,
    Event,
    IndexSummary,
    Label,
    Neighbour,
    Removal,
    Result,
    Scan,
    Track,
)
from shingle.runtime.workers import available_cores, run_each
from shingle.search import similarity
from shingle.search.searcher import Batch, FolderSearcher, Searcher, one_blas_thread
from shingle.settings import (
    PRESETS,
    TIMBRE_RERANK,
    Choices,
    Mode,
    Options,
    Preset,
    Rerank,
    Settings,
)
from shingle.shingler.listening import Listening, timbre_of
from shingle.shingler.timbre import Timbre
from shingle.storage import backups, calibration, labels, merging, places, upkeep, verifying
from shingle.storage.analysis import analyse
from shingle.storage.database import Database
from shingle.storage.indexing import Entry, Indexer, Progress, Runner
from shingle.storage.parts import MANIFEST, Parts
from shingle.storage.places import IN_MEMORY
from shingle.storage.records import LFCC, PCP, Records

if TYPE_CHECKING:
    from shingle.runtime.cluster.connection import Cluster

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
    shards: tuple["Info", ...] = ()  # each with the folder `machine:path`


class Catalogue:
    """A folder of indexed tracks. Any number of processes may read and write it at once.

    With `create`, a missing catalogue is made, from `settings` (a preset's name or a record).
    `references` names another catalogue whose tracks are the reranker's reference set.
    `scheduler` is the address of a Dask scheduler, whose workers then take batches of files.
    `shards` is the number of parts, kept by those workers, that a new catalogue is made in.
    """

    def __init__(
        self,
        folder: AnyPath,
        *,
        create: bool = False,
        settings: Preset | Settings | None = None,
        references: AnyPath | None = None,
        scheduler: str | None = None,
        shards: int | None = None,
    ) -> None:
        chosen = PRESETS[settings] if isinstance(settings, str) else settings
        home = Path(folder).absolute()
        others = Path(references).absolute() if references else None
        self._parts: Parts
        self._searcher: Searcher
        self._cluster: Cluster | None = None
        if shards is not None and not (create and scheduler):
            raise ValueError("shards needs create and a scheduler")
        if scheduler is not None:
            from shingle.runtime.cluster import connection

            self._cluster = connection.Cluster.connect(scheduler)
        if self._cluster and (shards is not None or (home / MANIFEST).exists()):
            from shingle.runtime.cluster.searching import ShardSearcher
            from shingle.runtime.cluster.shards import Shards

            self._parts = sharded = Shards.open(self._cluster, home, count=shards, settings=chosen)
            self._searcher = ShardSearcher(sharded, others)
        else:
            self._parts = database = Database(home, create=create, settings=chosen)
            self._searcher = FolderSearcher(database, others)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of its files, as Windows needs before they move. Further use opens them again."""
        self._parts.close()
        if self._searcher.references:
            self._searcher.references.close()

    def __len__(self) -> int:
        return sum(self._parts.read_each(len))

    def index(
        self,
        *paths: AnyPath,
        jobs: int | None = None,
        progress: Progress | None = None,
        force: bool = False,
    ) -> IndexSummary:
        """Add files, and the audio in folders. Files that fail are named in the summary.

        With `force`, a file that was cut short or damaged replaces the good track that it was.
        """
        found = find_audio(paths)
        indexer = Indexer(self._parts, progress, force=force)
        indexer.summary.passed_over = found.passed_over
        indexer.index_files(found.files, jobs=jobs, runner=self._runner())
        return indexer.summary

    def add(self, name: str, samples: Samples) -> None:
        """Add audio from memory. `name` stands where a path would, and replaces its namesake."""
        digest = sha256(repr((samples.rate_hz, samples.data.shape, samples.data.dtype)).encode())
        digest.update(samples.data.tobytes())
        self._add(name, samples, digest.hexdigest())

    def query(
        self, source: Source, *, jobs: int | None = None, **choices: Unpack[Choices]
    ) -> Result:
        """What a file or array copies, remixes or covers. Raises `AudioError` if it is unusable.

        A long one is searched by `jobs` threads, by default one a core.
        """
        return self._searcher.query(source, Options(**choices), jobs or available_cores())

    def query_many(
        self,
        paths: Source | Iterable[Source],
        *,
        jobs: int | None = None,
        **choices: Unpack[Choices],
    ) -> Iterator[Result]:
        """A result for each file, array, and audio file in a folder, in order and in parallel.

        A file that is unusable gets a result with its `error`.
        """
        options = Options(**choices)
        sources: list[str | Samples] = []
        for item in [paths] if isinstance(paths, str | os.PathLike | Samples) else paths:
            sources += [item] if isinstance(item, Samples) else find_audio([item]).files
        for source, answer in zip(sources, self._answers(sources, options, jobs), strict=True):
            name = "samples" if isinstance(source, Samples) else source
            yield (
                Result(name, error=str(answer))
                if isinstance(answer, AudioError)
                else replace(answer, query=name)
            )

    def monitor(self, source: AnyPath, *, patience_seconds: float = 60) -> Iterator[Event]:
        """Events as matches start and end in a pipe ("-"), a growing file or a stream's URL.

        A file or stream that brings no audio for `patience_seconds` has ended.
        """
        from shingle.search.live import live_events

        return live_events(os.fspath(source), self._searcher, patience_seconds)

    def similar(
        self, source: Source, *, count: int = 10, rerank: Rerank = TIMBRE_RERANK
    ) -> list[Neighbour]:
        """The tracks whose timbre is nearest, which says nothing about shared audio or tunes."""
        timbre = sum(map(timbre_of, Listening(source, self._parts.settings)), Timbre())
        if not timbre.frames:
            raise AudioError("it holds only silence")
        return similarity.similar(timbre, self._parts, self._references, method=rerank, count=count)

    def hubs(self) -> similarity.Hubs:
        """How hubs distort `similar`, before and after each reranking."""
        return similarity.hubs(self._parts, self._references)

    def calibrate(self, *, false_positive_rate: float | None = None) -> dict[str, calibration.Fit]:
        """Refit both background models, and store the thresholds that follow.

        `false_positive_rate` is that of LFCC shingles; by default it stays as it is.
        """
        old = self._parts.read_part(0, Records.thresholds)
        rate = old.lfcc.false_positive_rate if false_positive_rate is None else false_positive_rate
        lfcc = calibration.fit(self._parts, LFCC, rate)
        pcp = calibration.fit(self._parts, PCP, old.pcp.false_positive_rate)
        calibration.store(self._parts, Thresholds(lfcc.gate, pcp.gate))
        return {"LFCC": lfcc, "PCP": pcp}

    def scan(
        self,
        *,
        new: bool = False,
        restart: bool = False,
        mode: Mode = "auto",
        false_alarm_rate: float | None = None,
        min_seconds: float = 0,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> Scan:
        """Which tracks copy, sample or cover each other. `false_alarm_rate` is for the whole scan.

        Each track's answer is kept, so only the others are searched, unless `restart` forgets them.
        With `new`, only pairs with a track that no finished scan has covered are listed.
        """
        from shingle.search.scan.running import scan

        options = Options(mode, false_alarm_rate=false_alarm_rate, min_seconds=min_seconds)
        return scan(
            self._searcher, self._parts.folder, options,
            new=new, restart=restart, run=self._searching_runner(), jobs=jobs, progress=progress,
        )  # fmt: skip

    def dupes(
        self, *, jobs: int | None = None, progress: Progress | None = None
    ) -> list[DuplicateGroup]:
        """Identical files, other encodings, edits and excerpts, and which of them to keep."""
        from shingle.search.dupes import find_dupes
        from shingle_index.regrouping import by_track

        with (
            merging.as_one(self._parts) as database,  # shards keep no postings by track
            FolderSearcher(database).searching() as snapshot,
            by_track(snapshot.records.transaction, LFCC) as stored,
        ):
            hasher = database.hashers[LFCC]
            return find_dupes(snapshot, stored.__getitem__, hasher, jobs=jobs, progress=progress)

    def label(self, *requests: Label) -> list[str]:
        """Give tracks your own ids and metadata. Returns the paths that are not indexed.

        Raises `LabelError`, once the rest are set, if a track is given two values of one label.
        """
        return labels.label(self._parts, requests)

    def shelved(self) -> list[Track]:
        """Labelled tracks that lost their last file, under its path. Their labels wait for it."""
        return sorted(labels.shelved(self._parts), key=lambda track: track.path)

    def remove(
        self,
        *paths: AnyPath,
        ids: Iterable[str] = (),
        missing: bool = False,
        dry_run: bool = False,
        force: bool = False,
    ) -> Removal:
        """Forget files, whole folders, and tracks by your id or their SHA-256.

        With `missing`, only the files that are gone: of those named, or else of all. That is
        refused if it looks as if a disk were not mounted, unless `force` insists.
        """
        named = [os.fspath(path) for path in paths]
        wanted = [ids] if isinstance(ids, str) else list(ids)
        return upkeep.remove(
            self._parts, named, wanted, missing=missing, dry_run=dry_run, force=force
        )

    def merge(self, source: "Catalogue") -> merging.MergeSummary:
        """Add the tracks of a catalogue that has the same features. This calibration stays."""
        return merging.merge(self._parts, source._parts)

    def compact(self) -> int:
        """Give back the space of removed tracks and freed pages, and return it in bytes."""
        return sum(self._parts.each(upkeep.compact))

    def backup(self, folder: AnyPath) -> None:
        """Verify it, and write a compact copy, as of one moment, to a new or empty folder."""
        backups.back_up(self._parts, Path(folder).absolute())

    def verify(self) -> list[str]:
        """What is wrong with the catalogue, a line for each fault."""
        return [
            f"shard {number}: {fault}" if self._parts.count > 1 else fault
            for number, faults in enumerate(self._parts.each(verifying.faults))
            for fault in faults
        ]

    def tracks(self) -> list[Track]:
        """In the order of their paths."""
        tracks = (track for part in self._parts.read_each(_tracks) for track in part)
        return sorted(tracks, key=lambda track: track.path)

    def track(self, path: str) -> Track | None:
        """The track that is indexed under a path, spelt as in a match."""
        return next(filter(None, self._parts.read_each(upkeep.track_at, path)), None)

    def info(self) -> Info:
        if isinstance(self._parts, Database):
            return _info(self._parts)
        shards = self._parts.each(_shard_info)
        return replace(
            shards[0],
            folder=str(self._parts.folder),
            tracks=sum(shard.tracks for shard in shards),
            seconds=round(sum(shard.seconds for shard in shards), 3),
            size_bytes=sum(shard.size_bytes for shard in shards),
            shards=tuple(shards),
        )

    @property
    def _references(self) -> Parts:
        return self._searcher.references or self._parts

    def _answers(
        self, sources: list[str | Samples], options: Options, jobs: int | None
    ) -> Iterator[Result | AudioError]:
        threads = max((jobs or available_cores()) // max(len(sources), 1), 1)
        if len(sources) == 1:  # a worker would double the time to start
            try:
                yield self._searcher.query(sources[0], options, threads)
            except AudioError as error:
                yield error
            return
        if self._cluster:  # its workers are in other folders
            sources = [s and str(Path(s).absolute()) if isinstance(s, str) else s for s in sources]
        work: Callable[..., Result] = Batch(
            self._searcher.opener(), options, 1 if self._cluster else threads
        )
        for _, answer in self._searching_runner()(work, sources, jobs=jobs):
            yield answer

    def _searching_runner(self) -> Runner:
        return self._runner(self._searcher.folders) or run_each

    def _runner(self, folders: Sequence[Path] = ()) -> Runner | None:
        """Stands in for `run_each` on a cluster, for work that opens these catalogues."""
        if self._cluster is None:
            return None
        from shingle.runtime.cluster import spreading

        return partial(spreading.run_each, self._cluster, folders=folders)

    def _add(self, name: str, source: Source, digest: str) -> list[str]:
        """Analyse one source in this process, and return its warnings."""
        with one_blas_thread():
            analysis = analyse(source, self._parts.settings, self._parts.hashers)
        indexer = Indexer(self._parts)
        indexer.queue(Entry(name, IN_MEMORY, digest), analysis)
        indexer.commit()
        return analysis.warnings


def compare(suspect: Source, original: Source, **choices: Unpack[Choices]) -> Result:
    """Whether `suspect` copies, remixes or covers `original`. No catalogue is needed."""
    with (
        TemporaryDirectory(prefix="shingle-", ignore_cleanup_errors=True) as folder,
        Catalogue(folder, create=True) as catalogue,
    ):
        name = "original" if isinstance(original, Samples) else places.absolute(original)
        try:
            warnings = catalogue._add(name, original, sha256().hexdigest())
        except AudioError as error:
            raise AudioError(f"{name}: {error}") from error
        result = catalogue.query(suspect, **choices)
        return replace(result, warnings=(*result.warnings, *(f"{name}: {w}" for w in warnings)))


def _tracks(records: Records) -> list[Track]:
    return [track for _, track in records.tracks()]


def _info(database: Database) -> Info:
    with database.read() as records:
        sizes = len(records), records.seconds, records.transaction.used_bytes
        return Info(
            str(database.folder), records.format, *sizes, database.settings, records.thresholds()
        )


def _shard_info(database: Database) -> Info:
    from socket import gethostname

    return replace(_info(database), folder=f"{gethostname()}:{database.folder}")
