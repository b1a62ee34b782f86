"""What queries work out from one version of a catalogue, and keep until that changes."""

from functools import cached_property

import numpy as np

from shingle.copies.candidates import Finder
from shingle.copies.kernels import Words
from shingle.copies.verdict import Exposure
from shingle.covers.profiles import Profiles
from shingle.covers.search import CoverSearch
from shingle.database import Database
from shingle.records import LFCC, PCP, Records
from shingle_index.postings import Directory
from shingle_index.search import Index

CACHED_SIGN_BYTES = 32 << 20


class Snapshot:
    """`records` is the transaction of the query under way."""

    def __init__(self, database: Database, records: Records, references: Database | None) -> None:
        self.database, self.records = database, records
        self.version = records.transaction.version
        self.thresholds = records.thresholds()
        self.tracks, self.seconds = len(records), records.seconds
        self._references = references
        self._directories = [Directory.read(records.transaction, space) for space in (LFCC, PCP)]
        self._signs: dict[int, Words] = {}
        self._sign_bytes = 0

    def index(self, space: int) -> Index:
        hasher = self.database.hashers[space]
        return Index(self.records.transaction, hasher, self._directories[space])

    def finder(self, space: int, *, exact: bool) -> Finder:
        gate = self.thresholds.lfcc if space == LFCC else self.thresholds.pcp
        return Finder(self.index(space), self.database.settings, gate, exact)

    def exposure(self, query_seconds: float) -> Exposure:
        rate = self.database.settings.false_alarm_rate
        return Exposure(query_seconds, self.seconds, self.tracks, rate)

    def holds(self, track: int) -> bool:
        return track in self._ids

    @cached_property
    def _ids(self) -> frozenset[int]:
        return frozenset(self.records.ids())

    @cached_property
    def covers(self) -> CoverSearch:
        return CoverSearch(
            lambda track: _profiles(self.records, track),
            self._reference_profiles,
            self.database.settings.covers,
        )

    def signs(self, track: int) -> Words:
        if track not in self._signs:
            if self._sign_bytes > CACHED_SIGN_BYTES:
                self._signs, self._sign_bytes = {}, 0
            stored = self.records.feature("signs", track)
            self._signs[track] = np.frombuffer(stored, "<u8").reshape(-1, 2)
            self._sign_bytes += len(stored)
        return self._signs[track]

    def _reference_profiles(self) -> list[Profiles]:
        count = self.database.settings.covers.references
        if self._references is None:
            return [_profiles(self.records, track) for track in self.records.ids(count)]
        with self._references.read() as records:
            return [_profiles(records, track) for track in records.ids(count)]


def _profiles(records: Records, track: int) -> Profiles:
    return Profiles.from_bytes(records.feature("profiles", track))
