"""One track as a query of the others. It is the search and the verdict of any query."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, TypeVar
from uuid import UUID, uuid4

from shingle.arrays import Doubles, Floats, Ints, Words
from shingle.errors import CatalogueError
from shingle.reranking.counts import CountReferences
from shingle.results import Match
from shingle.retrieval.candidates import Candidates
from shingle.retrieval.sweeps import CASCADES, Sweep
from shingle.runtime.workers import heartbeat
from shingle.search import cover_watch
from shingle.search.covers import Performance
from shingle.search.query import WINDOW_SECONDS, Query
from shingle.search.scan.recalling import Recollection, stored_windows
from shingle.search.searcher import Searcher
from shingle.search.snapshot import Snapshot
from shingle.settings import Mode, Options
from shingle.shingler.listening import Listening
from shingle.shingler.pcp import Profiles
from shingle.storage.places import holds
from shingle.storage.records import Feature, Records
from shingle.units import FRAME_RATE_HZ
from shingle_index.hashing import Hasher, Sketches
from shingle_index.search import Hits, Request

Found = TypeVar("Found")


class Answer(NamedTuple):
    is_heard: bool  # from the file, and not from what is stored
    matches: tuple[Match, ...]


def ask(snapshot: Snapshot, track: int, options: Options) -> Answer:
    record = snapshot.track(track)
    path = next((path for path in record.paths if holds(path, record.sha256)), None)
    query = Query(_Others(snapshot, track), options, _sweeps(options.mode))
    profiles = Profiles.from_bytes(snapshot.feature("profiles", track))
    if len(profiles) and path:  # only silence, tones and noise have no profiles
        query.hear(Listening(path, snapshot.settings))
    elif len(profiles) and snapshot.settings.aligned:
        _recall(query, snapshot, snapshot.signs(track), profiles, options)
    return Answer(bool(path), query.matches(record.seconds))


def _sweeps(mode: Mode) -> list[Sweep]:
    """Those that a query of a catalogued track gets, which explains itself and is only rechecked.

    Gross changes of speed, pitch and direction are tried as well, on a third of their shingles.
    """
    return [
        replace(sweep, step_frames=sweep.step_frames * (sweep.rechecks_every or 3))
        for sweep in CASCADES[mode]
        if not (sweep.hiding.masked or sweep.hiding.looped)
    ]


def _recall(
    query: Query, snapshot: Snapshot, signs: Words, profiles: Profiles, options: Options
) -> None:
    before, core, after = (FRAME_RATE_HZ * seconds for seconds in WINDOW_SECONDS)
    for window in stored_windows(signs, (before, core, after)):
        heartbeat()
        query.audio.add(Recollection(window, snapshot.settings))
    pooled = snapshot.settings.covers.pooled_spectra
    assert isinstance(query.covers, cover_watch.CoverWatch)
    for window in stored_windows(signs, cover_watch.WINDOW) if options.seeks_covers else ():
        heartbeat()
        own = profiles.cut(window.offset // pooled, (window.offset + len(window.frames)) // pooled)
        query.covers.add_performance(Performance(own, window.frames, pooled), window.offset)


@dataclass(frozen=True)
class Asker:
    """Answers one scan's tracks in worker processes. A track that has gone gets None."""

    opener: Callable[[], Searcher] = field(compare=False)
    options: Options
    id: UUID = field(default_factory=uuid4)

    def __call__(self, track: int) -> Answer | None:
        searcher = _searcher(self)
        try:
            return searcher.run(lambda snapshot: ask(snapshot, track, self.options))
        except CatalogueError:
            if track in searcher.run(lambda snapshot: snapshot.ids()):
                raise
            return None


@lru_cache(1)
def _searcher(asker: Asker) -> Searcher:
    return asker.opener()


class _Others(Snapshot):
    """A catalogue in which one track is never found. It shares the whole one's caches."""

    def __init__(self, whole: Snapshot, track: int) -> None:
        sizes = whole.settings, whole.thresholds
        super().__init__(*sizes, tracks=whole.tracks, seconds=whole.seconds, references=None)
        self._whole, self._track = whole, track
        self.covers, self.passage_references = whole.covers, whole.passage_references

    def search(self, space: int, vectors: Floats, request: Request) -> Hits:
        hits = self._whole.search(space, vectors, request)
        is_other = hits.track != self._track
        return replace(hits, **{name: column[is_other] for name, column in vars(hits).items()})

    def ids(self, limit: int | None = None) -> list[int]:
        return [track for track in self._whole.ids(limit) if track != self._track]

    def screen(self, query: Words, candidates: Candidates) -> Doubles:
        return self._whole.screen(query, candidates)

    def scan(self, query: Words, tracks: Ints) -> Ints:
        return self._whole.scan(query, tracks)

    def signs(self, track: int) -> Words:
        return self._whole.signs(track)

    def read(self, function: Callable[[Records, int], Found], tracks: Sequence[int]) -> list[Found]:
        return self._whole.read(function, tracks)

    def expect(self, name: Feature, tracks: Sequence[int]) -> None:
        self._whole.expect(name, tracks)

    def feature(self, name: Feature, track: int) -> bytes:
        return self._whole.feature(name, track)

    def hasher(self, space: int) -> Hasher:
        return self._whole.hasher(space)

    def sketches(self, space: int) -> dict[int, Sketches]:
        return self._whole.sketches(space)

    def count_references(self, space: int, x_thresh: float) -> CountReferences:
        return self._whole.count_references(space, x_thresh)
