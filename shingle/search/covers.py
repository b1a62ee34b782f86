"""From candidates to verdicts: align, rerank and judge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import expm1

import numpy as np

from shingle.alignment.covers.sections import (
    Alignment,
    Passage,
    Section,
    align,
    is_telling,
    passages,
    transposition_semitones,
)
from shingle.arrays import Doubles
from shingle.reranking.references import References
from shingle.retrieval.shortlist import Candidate
from shingle.settings import CoverSettings, Rerank
from shingle.shingler.pcp import Profiles
from shingle.verdict.cover_model import (
    Calibration,
    deviations_to_distance,
    distance_to_deviations,
    predictors,
    shipped_calibration,
    strength,
)

CACHED_SECTIONS = 512  # about 90 kB each
CACHED_REFERENCE_ROWS = 65_536
REFERENCE_PROFILES = 300  # three minutes of a reference say as much as all of it


@dataclass(frozen=True)
class CoverMatch:
    track: int
    is_cover: bool
    score: float  # deviations above unrelated pairs, after reranking
    chance: float  # that some unrelated track of the catalogue would match as well
    distance: float
    reranked_distance: float
    semitones: float  # above 0 when the query is higher
    passages: tuple[Passage, ...]  # empty unless `is_cover`
    shingles: int


@dataclass(frozen=True)
class _Comparison:
    """A candidate's best section."""

    candidate: Candidate
    start: int
    track_sections: int
    alignment: Alignment
    distance: float


class CoverSearch:
    """Finds covers in one state of a catalogue. Keep it between queries: it caches its work.

    `load` gives a track's stored profiles. `load_references` is called once, when first needed,
    and gives up to `settings.references` tracks, of the catalogue or not. Results never depend on
    earlier queries. Make a new search when either function would give another answer.
    """

    def __init__(
        self,
        load: Callable[[int], Profiles],
        load_references: Callable[[], Iterable[Profiles]],
        settings: CoverSettings,
        calibration: Calibration | None = None,
    ) -> None:
        self._load = lru_cache(1)(load)  # a track's length and its sections take one reading
        self._load_references = load_references
        self._settings = settings
        self._calibration = calibration or shipped_calibration()
        self._section = lru_cache(CACHED_SECTIONS)(self._prepare_section)
        self._to_references = lru_cache(CACHED_REFERENCE_ROWS)(self._measure_to_references)

    def find(
        self,
        query: Profiles,
        candidates: Iterable[Candidate],
        *,
        catalogue_tracks: int,
        method: Rerank = "ndist",
        nearest: int = 0,
    ) -> list[CoverMatch]:
        """The covers, best first, then the nearest other candidates up to a length of `nearest`.

        Time and memory grow with the query, so cut a long one into windows of a few minutes.
        Queries and tracks with too little music in them give nothing.
        """
        section = Section.prepare(query, self._settings)
        if not self._has_music(section):
            return []
        found = sorted(self._compare(section, candidates), key=lambda c: c.distance)
        if not nearest:
            # Reranking never makes a cover, so most queries need no reference at all.
            rare = [self._is_rare(c, c.distance, catalogue_tracks) for c in found]
            found = found[: max(np.flatnonzero(rare), default=-1) + 1]
        if not found:
            return []
        reranked = zip(found, *self._rerank(section, found, method), strict=True)
        matches = [self._judge(section, *row, catalogue_tracks) for row in reranked]
        matches.sort(key=lambda match: (not match.is_cover, -match.score, match.track))
        return matches[: max(nearest, sum(match.is_cover for match in matches))]

    def _compare(self, query: Section, candidates: Iterable[Candidate]) -> Iterator[_Comparison]:
        step = self._settings.section_step_profiles
        for candidate in candidates:
            last = max(len(self._load(candidate.track)) - self._settings.section_profiles, 0)
            starts = every = [*range(0, last, step), last]
            if candidate.position is not None:
                starts = [min(candidate.position // step * step, last)]
            options = [
                _Comparison(candidate, start, len(every), *self._measure(query, section))
                for start in starts
                if self._has_music(section := self._section(candidate.track, start))
            ]
            if options:
                yield min(options, key=lambda option: option.distance)

    def _measure(self, query: Section, track: Section) -> tuple[Alignment, float]:
        alignment = align(query, track, self._settings)
        deviations = self._calibration.deviations(strength(alignment), predictors(query, track))
        return alignment, deviations_to_distance(deviations)

    def _rerank(
        self, query: Section, found: Sequence[_Comparison], method: Rerank
    ) -> tuple[Doubles, Doubles]:
        distances = np.array([comparison.distance for comparison in found])
        if method == "none":
            return distances, distances
        references = self._references
        tracks = np.tile(references.typical, (len(found), 1))
        for row, comparison in enumerate(found[: self._settings.reranked_tracks]):
            tracks[row] = self._to_references(comparison.candidate.track, comparison.start)
        return references.rerank(distances, references.distances_from(query), tracks, method)

    def _judge(
        self, query: Section, found: _Comparison, reranked: float, equivalent: float, tracks: int
    ) -> CoverMatch:
        # A cover has to stand out both from music at large and from these references.
        cautious = max(found.distance, equivalent)
        track, key = self._section(found.candidate.track, found.start), found.alignment.key
        telling = is_telling(query, track, found.alignment, self._settings)
        is_cover = telling and self._is_rare(found, cautious, tracks)
        return CoverMatch(
            track=found.candidate.track,
            is_cover=is_cover,
            score=distance_to_deviations(equivalent),
            chance=self._chance(found, cautious, tracks) if telling else 1.0,
            distance=found.distance,
            reranked_distance=float(reranked),
            semitones=transposition_semitones(query, track, key),
            passages=(
                passages(query, track, key, self._settings, track_offset=found.start)
                if is_cover
                else ()
            ),
            shingles=found.candidate.shingles,
        )

    def _is_rare(self, found: _Comparison, distance: float, tracks: int) -> bool:
        chance = self._chance(found, distance, max(tracks, self._settings.judged_as_tracks))
        return chance <= self._settings.false_alarm_rate

    def _chance(self, found: _Comparison, distance: float, tracks: int) -> float:
        # A long track has had many tries, and pays for them as if every track had.
        tries = tracks * found.track_sections
        return -expm1(-tries * self._calibration.pair_chance(distance_to_deviations(distance)))

    def _has_music(self, section: Section) -> bool:
        return section.sounding >= self._settings.min_sounding_profiles

    def _prepare_section(self, track: int, start: int) -> Section:
        stop = start + self._settings.section_profiles
        return Section.prepare(self._load(track).cut(start, stop), self._settings)

    def _measure_to_references(self, track: int, start: int) -> Doubles:
        return self._references.distances_from(self._section(track, start))

    @cached_property
    def _references(self) -> References:
        sections = [
            Section.prepare(profiles.cut(0, REFERENCE_PROFILES), self._settings)
            for profiles in self._load_references()
        ]
        return References(
            [section for section in sections if self._has_music(section)],
            lambda a, b: self._measure(a, b)[1],
            self._calibration,
            self._settings,
        )
