"""One version of a catalogue, as a search sees it, with what queries cache of that version."""

from abc import ABC, abstractmethod
from functools import cached_property, partial

import numpy as np

from shingle.alignment.copies import kernels
from shingle.arrays import Doubles, Floats, Ints, Words
from shingle.background.model import Thresholds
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
from shingle_index.search import Hits, Index, Request

CACHED_SIGN_BYTES = 32 << 20


class Snapshot(ABC):
    """A query reads stored data through the abstract methods alone. Track ids fit 30 bits."""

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

    @abstractmethod
    def search(self, space: int, vectors: Floats, request: Request) -> Hits: ...

    @abstractmethod
    def screen(self, query: Words, candidates: Candidates) -> Doubles:
        """How well each candidate's signs agree with its track's. `query` has every pitch."""

    @abstractmethod
    def scan(self, query: Words, tracks: Ints) -> Ints:
        """Tracks × blocks of the query × 2: the best agreement of their signs, and its place."""

    @abstractmethod
    def feature(self, name: Feature, track: int) -> bytes: ...

    @abstractmethod
    def track(self, track: int) -> Track: ...

    @abstractmethod
    def ids(self, limit: int | None = None) -> list[int]:
        """In the order of their contents' hashes."""

    def finder(self, space: int, *, exact: bool) -> Finder:
        gate = self.thresholds.lfcc if space == LFCC else self.thresholds.pcp
        return Finder(partial(self.search, space), self.settings, gate, exact)

    def exposure(self, query_seconds: float, options: Options) -> Exposure:
        rate = options.false_alarm_rate or self.settings.false_alarm_rate
        return Exposure(query_seconds, self.seconds, self.tracks, rate)

    def signs(self, track: int) -> Words:
        if track not in self._signs:
            if self._sign_bytes > CACHED_SIGN_BYTES:
                self._signs, self._sign_bytes = {}, 0
            stored = self.feature("signs", track)
            self._signs[track] = _words(stored)
            self._sign_bytes += len(stored)
        return self._signs[track]

    @cached_property
    def covers(self) -> CoverSearch:
        return CoverSearch(self._profiles, self._reference_profiles, self.settings.covers)

    @cached_property
    def passage_references(self) -> PassageReferences:
        tracks = map(_words, self.references("signs", REFERENCES))
        return PassageReferences(list(tracks), typical_strengths())

    def references(self, name: Feature, count: int) -> list[bytes]:
        """A feature of each track that the reranker compares with."""
        if self._references is None:
            return [self.feature(name, track) for track in self.ids(count)]
        with self._references.read() as records:
            return [records.feature(name, track) for track in records.ids(count)]

    def discard(self) -> None:
        """Free its caches and its map now. They form cycles, which would wait for a collection."""
        if "covers" in vars(self):
            vars(self.covers).clear()
        vars(self).clear()

    def _profiles(self, track: int) -> Profiles:
        return Profiles.from_bytes(self.feature("profiles", track))

    def _reference_profiles(self) -> list[Profiles]:
        stored = self.references("profiles", self.settings.covers.references)
        return list(map(Profiles.from_bytes, stored))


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

    def feature(self, name: Feature, track: int) -> bytes:
        return self.records.feature(name, track)

    def track(self, track: int) -> Track:
        return self.records.track(track)

    def ids(self, limit: int | None = None) -> list[int]:
        return self.records.ids(limit)

    def holds(self, track: int) -> bool:
        return track in self._ids

    @cached_property
    def _ids(self) -> frozenset[int]:
        return frozenset(self.ids())


def _words(stored: bytes) -> Words:
    return np.frombuffer(stored, "<u8").reshape(-1, 2)
