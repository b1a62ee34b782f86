"""Search every shard as one catalogue. Shards supply data; the unchanged query judges it, once.

No transaction stays open between calls. That is sound because a track's features never change and
its id is never used again: tracks that arrive during a query are left out of it, and if one that it
needs has gone, the query starts again.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from operator import methodcaller
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from shingle.arrays import Doubles, Flags, Floats, Ints, Words
from shingle.background.model import Thresholds
from shingle.errors import CatalogueError
from shingle.retrieval.candidates import Candidates
from shingle.runtime.cluster.shards import Shards
from shingle.search.searcher import FolderSearcher, Searcher, one_blas_thread
from shingle.search.snapshot import FolderSnapshot, Snapshot
from shingle.storage.database import Database
from shingle.storage.parts import TRACK_IDS
from shingle.storage.records import SPACES, Feature, Records
from shingle_index.hashing import Hasher, Sketches
from shingle_index.search import Hits, Request

Answer = TypeVar("Answer")

ATTEMPTS = 3
FETCHED_AHEAD = 95  # tracks: a cover search's shortlist, and about 3 MB of signs
CACHED_BYTES = 32 << 20
BEYOND_DISTANCE = 8  # unit vectors are at most 4 apart


class OutdatedError(CatalogueError):
    """A track was removed while a query was using it."""


@dataclass(frozen=True)
class _State:
    """A shard at the start of a query."""

    version: int
    tracks: int
    milliseconds: int
    next_id: int
    vectors: tuple[int, ...]  # by space
    thresholds: Thresholds


class ShardSearcher(Searcher):
    def __init__(self, shards: Shards, references: Path | None = None) -> None:
        super().__init__(shards.settings, references)
        self._shards = shards
        self._snapshot: ShardSnapshot | None = None

    @contextmanager
    def searching(self) -> Iterator[Snapshot]:
        with self._lock, one_blas_thread():
            states = self._shards.ask(dict.fromkeys(range(self._shards.count), _state))
            if not self._snapshot or self._snapshot.states != states:
                self._snapshot = ShardSnapshot(self._shards, states, self.references)
            yield self._snapshot

    def opener(self) -> Callable[[], Searcher]:
        return partial(ShardSearcher, self._shards.portable(), *self.folders)

    def run(self, work: Callable[[Snapshot], Answer]) -> Answer:
        for _ in range(ATTEMPTS - 1):
            with suppress(OutdatedError):
                return super().run(work)
        return super().run(work)


class ShardSnapshot(Snapshot):
    def __init__(self, shards: Shards, states: list[_State], references: Database | None) -> None:
        super().__init__(
            shards.settings,
            states[0].thresholds,
            tracks=sum(state.tracks for state in states),
            seconds=sum(state.milliseconds for state in states) / 1000,
            references=references,
        )
        if max(state.next_id for state in states) * shards.count > TRACK_IDS:
            raise CatalogueError("it has run out of track ids", shards.folder)
        self.states = states
        self._shards, self._count = shards, shards.count
        self._expected = threading.local()  # each feature's tracks, under its name
        self._fetched: dict[tuple[Feature, int], bytes] = {}
        self._ids: dict[int | None, list[int]] = {}  # by limit

    def search(self, space: int, vectors: Floats, request: Request) -> Hits:
        total = sum(state.vectors[space] for state in self.states)
        whole = replace(request, total_vectors=total)
        parts = self._ask_all(methodcaller("search", space, vectors, whole))
        renamed = [
            _rows(replace(hits, track=hits.track * self._count + shard), hits.track < state.next_id)
            for shard, (hits, state) in enumerate(zip(parts, self.states, strict=True))
        ]
        return _nearest(renamed, request.nearest)

    def screen(self, query: Words, candidates: Candidates) -> Doubles:
        local = replace(candidates, track=candidates.track // self._count)
        parts, order = self._by_home(
            candidates.track, lambda own: methodcaller("screen", query, local[own])
        )
        return np.asarray(np.concatenate(parts)[order])

    def scan(self, query: Words, tracks: Ints) -> Ints:
        local = tracks // self._count
        parts, order = self._by_home(tracks, lambda own: methodcaller("scan", query, local[own]))
        return np.asarray(np.concatenate(parts)[order])

    def read(
        self, function: Callable[[Records, int], Answer], tracks: Sequence[int]
    ) -> list[Answer]:
        ids = np.array(tracks, np.int64)
        parts, order = self._by_home(
            ids, lambda own: methodcaller("read", function, (ids[own] // self._count).tolist())
        )
        answers = [answer for part in parts for answer in part]
        return [answers[row] for row in order]

    def ids(self, limit: int | None = None) -> list[int]:
        """The shards hold ranges of hashes, in order."""
        if limit not in self._ids:
            self._ids[limit] = [
                track * self._count + shard
                for shard, tracks in enumerate(self._ask_all(methodcaller("ids", limit)))
                for track in tracks
                if track < self.states[shard].next_id
            ][:limit]
        return self._ids[limit]

    def hasher(self, space: int) -> Hasher:
        return self._shards.hashers[space]

    def sketches(self, space: int) -> dict[int, Sketches]:
        return {
            track * self._count + shard: sketches
            for shard, tracks in enumerate(self._ask_all(methodcaller("sketches", space)))
            for track, sketches in tracks.items()
        }

    def expect(self, name: Feature, tracks: Sequence[int]) -> None:
        setattr(self._expected, name, list(dict.fromkeys(tracks)))

    def feature(self, name: Feature, track: int) -> bytes:
        """It comes with those that are expected after it."""
        fetched = self._fetched  # which another thread may replace
        if (name, track) not in fetched:
            if sum(map(len, fetched.copy().values())) > CACHED_BYTES:
                fetched = self._fetched = {}
            expected = getattr(self._expected, name, [])
            later = expected[expected.index(track) + 1 :] if track in expected else []
            batch = [track, *islice((t for t in later if (name, t) not in fetched), FETCHED_AHEAD)]
            fetched.update(zip(product([name], batch), self.features(name, batch), strict=True))
        return fetched[name, track]

    def _by_home(
        self, tracks: Ints, call: Callable[[Ints], Callable[[FolderSnapshot], Any]]
    ) -> tuple[list[Any], Ints]:
        """Each shard's answer about its own rows, and where each row is once these are joined."""
        homes = tracks % self._count
        calls = {home: call(np.flatnonzero(homes == home)) for home in np.unique(homes).tolist()}
        return self._ask(calls), homes.argsort(kind="stable").argsort()

    def _ask_all(self, call: Callable[[FolderSnapshot], Any]) -> list[Any]:
        return self._ask(dict.fromkeys(range(self._count), call))

    def _ask(self, calls: Mapping[int, Callable[[FolderSnapshot], Any]]) -> list[Any]:
        return self._shards.ask(
            {n: partial(_on_snapshot, call, self.states[n].version) for n, call in calls.items()}
        )


def _nearest(parts: list[Hits], count: int) -> Hits:
    """The hits that one index would have kept, in its order."""
    # Sorting by one number is far quicker than by four, and rules most hits out.
    keys = [part.vector * BEYOND_DISTANCE + part.distance for part in parts]
    ordered = np.sort(np.concatenate([*keys, [np.inf]]))
    vectors = max(part.vector.max(initial=-1) for part in parts) + 1
    starts = ordered.searchsorted(BEYOND_DISTANCE * np.arange(vectors))
    cuts = ordered[np.minimum(starts + count - 1, len(ordered) - 1)]
    parts = [_rows(part, key <= cuts[part.vector]) for part, key in zip(parts, keys, strict=True)]
    hits = Hits(**{name: np.concatenate([vars(p)[name] for p in parts]) for name in vars(parts[0])})
    order = np.lexsort([hits.position, hits.track, hits.distance, hits.vector])
    owners = hits.vector[order]
    return _rows(hits, order[np.arange(len(order)) - np.searchsorted(owners, owners) < count])


def _rows(hits: Hits, chosen: Ints | Flags) -> Hits:
    return Hits(**{name: column[chosen] for name, column in vars(hits).items()})


def _state(searcher: FolderSearcher) -> _State:
    with searcher.searching() as snapshot:
        return _State(
            snapshot.version,
            snapshot.tracks,
            round(1000 * snapshot.seconds),
            snapshot.records.next_id,
            tuple(len(snapshot.index(space)) for space in SPACES),
            snapshot.thresholds,
        )


def _on_snapshot(
    call: Callable[[FolderSnapshot], Answer], version: int, searcher: FolderSearcher
) -> Answer:
    now = version
    try:
        with searcher.searching() as snapshot:
            now = snapshot.version
            return call(snapshot)
    except CatalogueError as error:
        if now == version:
            raise
        raise OutdatedError("tracks were removed during the query", error.folder) from error
