"""One version of a catalogue, as a search sees it, with what queries cache of that version."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TypeVar
from weakref import proxy

import numpy as np

from shingle.alignment.copies import kernels
from shingle.arrays import Doubles, Floats, Ints, Words
from shingle.background.model import Thresholds
from shingle.reranking.counts import CountReferences, sampled
from shingle.reranking.passages import REFERENCES, PassageReferences
from shingle.results import Track
from shingle.retrieval.candidates import Candidates, Finder
from shingle.retrieval.scanning import scan
from shingle.search.covers import CoverSearch
from shingle.settings import Options, Settings
from shingle.shingler.pcp import Profiles
from shingle.storage.database import Database
from shingle.storage.records import LFCC, Feature, Records
from shingle.verdict.chance import Exposure
from shingle.verdict.copies import typical_strengths
from shingle_index.hashing import Hasher, Sketches
from shingle_index.search import Hits, Index, Request

Answer = TypeVar("Answer")

CACHED_SIGN_BYTES = 32 << 20


class Snapshot(ABC):
    """A query reads stored data through the abstract methods alone. Track ids fit 30 bits.

    Each call of one may cross a network, and threads may make several at once. Its caches form no
    cycle, so that they and the mapped file are freed as soon as it is dropped.
    """

    def __init__(
        self,
        settings: Settings,
        thresholds: Thresholds,
        *,
        tracks: int,
        seconds: float,
        references: Database | None,
    ) -> None:
        self.settings, self.thresholds = settings, thresholds
        self.tracks, self.seconds = tracks, seconds
        self._references = references
        self._signs: dict[int, Words] = {}
        self._sign_bytes = 0
        self._count_references: dict[int, CountReferences] = {}

    @abstractmethod
    def search(self, space: int, vectors: Floats, request: Request) -> Hits: ...

    @abstractmethod
    def screen(self, query: Words, candidates: Candidates) -> Doubles:
        """How well each candidate's signs agree with its track's. `query` has every pitch."""

    @abstractmethod
    def scan(self, query: Words, tracks: Ints) -> Ints:
        """Tracks × blocks of the query × 2: the best agreement of their signs, and its place."""

    @abstractmethod
    def read(
        self, function: Callable[[Records, int], Answer], tracks: Sequence[int]
    ) -> list[Answer]:
        """For each track, what a function that can be pickled finds where the track is stored."""

    @abstractmethod
    def ids(self, limit: int | None = None) -> list[int]:
        """In the order of their contents' hashes."""

    @abstractmethod
    def hasher(self, space: int) -> Hasher: ...

    @abstractmethod
    def sketches(self, space: int) -> dict[int, Sketches]:
        """A sample of every track's shingles, in the order of `ids`. It reads all postings."""

    def expect(self, name: Feature, tracks: Sequence[int]) -> None:  # noqa: B027
        """Say whose feature may be asked for next, in order, so that many can come together."""

    def feature(self, name: Feature, track: int) -> bytes:
        return self.features(name, [track])[0]

    def features(self, name: Feature, tracks: Sequence[int]) -> list[bytes]:
        return self.read(partial(_feature, name), tracks)

    def track(self, track: int) -> Track:
        return self.records_of([track])[0]

    def records_of(self, tracks: Sequence[int]) -> list[Track]:
        return self.read(Records.track, tracks)

    def finder(self, space: int, *, exact: bool) -> Finder:
        gate = self.thresholds.lfcc if space == LFCC else self.thresholds.pcp
        return Finder(partial(self.search, space), self.settings, gate, exact)

    def exposure(self, query_seconds: float, options: Options) -> Exposure:
        rate = options.false_alarm_rate or self.settings.false_alarm_rate
        return Exposure(query_seconds, self.seconds, self.tracks, rate)

    def signs(self, track: int) -> Words:
        if (signs := self._signs.get(track)) is None:
            if self._sign_bytes > CACHED_SIGN_BYTES:
                self._signs, self._sign_bytes = {}, 0
            signs = self._signs[track] = _words(self.feature("signs", track))
            self._sign_bytes += signs.nbytes
        return signs

    @cached_property
    def covers(self) -> CoverSearch:
        me, settings = proxy(self), self.settings.covers
        return CoverSearch(
            lambda track: Profiles.from_bytes(me.feature("profiles", track)),
            lambda: map(Profiles.from_bytes, me.references("profiles", settings.references)),
            settings,
        )

    @cached_property
    def passage_references(self) -> PassageReferences:
        tracks = map(_words, self.references("signs", REFERENCES))
        return PassageReferences(list(tracks), typical_strengths())

    def count_references(self, space: int, x_thresh: float) -> CountReferences:
        if space not in self._count_references:
            tracks = references = self.sketches(space)
            if self._references:
                self._references.require(self.settings)  # or its sketches would mean nothing here
                with self._references.read() as records:
                    references = _sketches(records, space)
            self._count_references[space] = CountReferences(tracks, references, x_thresh)
        return self._count_references[space]

    def references(self, name: Feature, count: int) -> list[bytes]:
        """A feature of each track that the reranker compares with."""
        if self._references is None:
            return self.features(name, self.ids(count))
        with self._references.read() as records:
            return [records.feature(name, track) for track in records.ids(count)]


class FolderSnapshot(Snapshot):
    """Of a catalogue on this machine. `records` is the transaction of the query under way."""

    def __init__(self, database: Database, records: Records, references: Database | None) -> None:
        super().__init__(
            database.settings,
            records.thresholds(),
            tracks=len(records),
            seconds=records.seconds,
            references=references,
        )
        self.records = records
        self.version = records.transaction.version
        self._database = database
        self._sign_addresses = records.addresses("signs")

    def index(self, space: int) -> Index:
        with self.records.transaction.lock:
            return self._database.indexes[space].at(self.records.transaction)

    def search(self, space: int, vectors: Floats, request: Request) -> Hits:
        return self.index(space).search(vectors, request)

    def screen(self, query: Words, candidates: Candidates) -> Doubles:
        tracks = self._sign_addresses(self.records.transaction, candidates.track)
        frames = candidates.query_frame, candidates.track_frame
        return kernels.screen(
            query.view(np.int64), tracks, candidates.pitch_number, *frames, candidates.tempo
        )

    def scan(self, query: Words, tracks: Ints) -> Ints:
        return scan(query, map(self.signs, tracks.tolist()))

    def read(
        self, function: Callable[[Records, int], Answer], tracks: Sequence[int]
    ) -> list[Answer]:
        with self.records.transaction.lock:
            return [function(self.records, track) for track in tracks]

    def ids(self, limit: int | None = None) -> list[int]:
        with self.records.transaction.lock:
            return self.records.ids(limit)

    def hasher(self, space: int) -> Hasher:
        return self._database.hashers[space]

    def sketches(self, space: int) -> dict[int, Sketches]:
        return _sketches(self.records, space)


def _feature(name: Feature, records: Records, track: int) -> bytes:
    return records.feature(name, track)


def _sketches(records: Records, space: int) -> dict[int, Sketches]:
    ids = records.ids()
    return dict(zip(ids, map(sampled, records.sketches(ids, space)), strict=True))


def _words(stored: bytes) -> Words:
    return np.frombuffer(stored, "<u8").reshape(-1, 2)
