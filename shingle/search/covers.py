"""From candidates to evidence: align, take a second opinion, and rerank."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from math import log
from weakref import proxy

import numpy as np

from shingle.alignment.covers.notes import Notes, softened
from shingle.alignment.covers.paths import Pair, Passage
from shingle.alignment.covers.sections import (
    Alignment,
    Section,
    align,
    control,
    similarities,
    transposition_semitones,
)
from shingle.arrays import Bytes, Doubles, Floats
from shingle.reranking.references import References
from shingle.retrieval.shortlist import SECTION_STEP_PROFILES, Candidate
from shingle.settings import CoverSettings, Rerank
from shingle.shingler.details import details_of
from shingle.shingler.lfcc import relief_of
from shingle.shingler.pcp import Profiles, pitch_classes
from shingle.verdict.cover_model import (
    Calibration,
    SecondOpinion,
    deviations_to_distance,
    predictors,
    shipped_calibration,
    shipped_chance,
    strength,
)

MIN_SOUNDING_PROFILES = 25  # less music than this is no one's cover
SECTION_PROFILES = 800  # a longer track is aligned a section at a time
REFERENCE_PROFILES = 300  # three minutes of a reference say as much as all of it
# One unrelated pair in twenty is nearer than this, and gets a second opinion.
CLOSE_DISTANCE = deviations_to_distance(1.5)
# A pair that is commoner than this before reranking cannot become a cover after it.
LIKELY_LOG_RATE = log(0.005)
PASSAGE_FLOOR = 5  # keeps the contrast of two tiny scores small
CACHED_SECTIONS = 512  # about 140 kB each
CACHED_REFERENCE_ROWS = 65_536


@dataclass(frozen=True, eq=False)
class Performance:
    """A query of a few minutes at most: time and memory grow with it."""

    profiles: Profiles
    details: Floats
    pooled_spectra: int

    @classmethod
    def of(cls, bands: Floats, settings: CoverSettings) -> "Performance":
        profiles = Profiles.from_pitch_classes(pitch_classes(bands, settings), settings)
        return cls(profiles, details_of(relief_of(bands)), settings.pooled_spectra)

    def cut(self, start: int, stop: int) -> "Performance":
        """From one profile to another."""
        details = self.details[start * self.pooled_spectra : stop * self.pooled_spectra]
        return replace(self, profiles=self.profiles.cut(start, stop), details=details)

    @cached_property
    def notes(self) -> Notes:
        return Notes.prepare(softened(self.details), self.profiles.tuning_semitones)


@dataclass(frozen=True)
class CoverMatch:
    track: int
    evidence: dict[str, float]
    log_pair_rate: float
    track_sections: int  # each was a try at a false alarm
    distance: float
    reranked_distance: float
    semitones: float  # above 0 when the query is higher
    passages: tuple[Passage, ...]  # empty unless a cover is likely
    shingles: int


@dataclass(frozen=True)
class Comparison:
    """A query beside the section of a candidate that fits it best."""

    candidate: Candidate
    start: int
    track_sections: int
    alignment: Alignment
    distance: float
    opinion: SecondOpinion

    @property
    def log_pair_rate(self) -> float:
        """Before reranking."""
        return shipped_chance().log_pair_rate(self.opinion.evidence(self.distance))

    @property
    def is_likely(self) -> bool:
        return self.log_pair_rate < LIKELY_LOG_RATE


class CoverSearch:
    """Aligns with the tracks of one state of a catalogue. Keep it: it caches its work.

    `load` gives a track's stored profiles. `load_references` is called once, when first needed,
    and gives a few dozen tracks, of the catalogue or not. Results never depend on earlier
    queries. Make a new search when either function would give another answer.
    """

    def __init__(
        self,
        load: Callable[[int], Profiles],
        load_references: Callable[[], Iterable[Profiles]],
        settings: CoverSettings,
        calibration: Calibration | None = None,
    ) -> None:
        self.settings = settings
        self.load = lru_cache(1)(load)  # a track's length and its sections take one reading
        me = proxy(self)  # in a cycle, the caches would outlive it
        self.section = lru_cache(CACHED_SECTIONS)(partial(CoverSearch._prepare_section, me))
        self.to_references = lru_cache(CACHED_REFERENCE_ROWS)(
            partial(CoverSearch._measure_to_references, me)
        )
        self._load_references = load_references
        self._calibration = calibration or shipped_calibration()

    def deviations(self, query: Section, track: Section, alignment: Alignment) -> float:
        return self._calibration.deviations(strength(alignment), predictors(query, track))

    def measure(self, query: Section, track: Section) -> tuple[float, Alignment]:
        """The track distance, and the alignment behind it."""
        alignment = align(query, track)
        return deviations_to_distance(self.deviations(query, track, alignment)), alignment

    @cached_property
    def references(self) -> References:
        sections = [
            Section.prepare(profiles.cut(0, REFERENCE_PROFILES), self.settings)
            for profiles in self._load_references()
        ]
        me = proxy(self)
        return References(
            [section for section in sections if has_music(section)],
            lambda a, b: me.measure(a, b)[0],
            self._calibration.typical_distances,
        )

    def _prepare_section(self, track: int, start: int) -> Section:
        return Section.prepare(self.load(track).cut(start, start + SECTION_PROFILES), self.settings)

    def _measure_to_references(self, track: int, start: int) -> Doubles:
        return self.references.distances_from(self.section(track, start))


class Inquiry:
    """One query's way through a search. `signs` gives a track's stored ones."""

    def __init__(
        self, search: CoverSearch, query: Performance, signs: Callable[[int], Bytes]
    ) -> None:
        self._search, self._query, self._signs = search, query, signs
        self._section = Section.prepare(query.profiles, search.settings)

    @property
    def has_music(self) -> bool:
        return has_music(self._section)

    def compare(self, candidates: Iterable[Candidate]) -> Iterator[Comparison]:
        """Tracks with too little music in them give nothing."""
        search, step = self._search, SECTION_STEP_PROFILES
        for candidate in candidates:
            last = max(len(search.load(candidate.track)) - SECTION_PROFILES, 0)
            starts = every = [*range(0, last, step), last]
            if candidate.position is not None:
                starts = [min(candidate.position // step * step, last)]
            options = [
                (*search.measure(self._section, section), start)
                for start in starts
                if has_music(section := search.section(candidate.track, start))
            ]
            if options:
                distance, alignment, start = min(options, key=lambda option: option[0])
                opinion = SecondOpinion()
                if distance < CLOSE_DISTANCE:
                    opinion = self._second_opinion(candidate.track, start, alignment)
                yield Comparison(candidate, start, len(every), alignment, distance, opinion)

    def matches(
        self, comparisons: Iterable[Comparison], method: Rerank, *, nearest: int, leaders: int
    ) -> list[CoverMatch]:
        """The likely covers, and others up to a length of `nearest`; best first.

        The likely ones and the first `leaders` are aligned with the references. The rest count
        as ordinary tracks. So most queries need no reference at all.
        """
        found = sorted(comparisons, key=lambda c: (c.log_pair_rate, c.candidate.track))
        likely = sum(comparison.is_likely for comparison in found)
        found = found[: max(likely, nearest and max(nearest, leaders))]
        reranked = zip(found, *self._rerank(found, method, max(likely, leaders)), strict=True)
        matches = sorted((self._match(*row) for row in reranked), key=lambda m: m.log_pair_rate)
        return matches[: max(likely, nearest)]

    def _second_opinion(self, track: int, start: int, found: Alignment) -> SecondOpinion:
        sections = self._section, self._search.section(track, start)
        wrong = control(*sections, found)
        return SecondOpinion(
            notes=self._pair(track, start, found).note_agreement(),
            contrast=log(
                (found.passage_score + PASSAGE_FLOOR) / (wrong.passage_score + PASSAGE_FLOOR)
            ),
            control=self._search.deviations(*sections, wrong),
        )

    def _pair(self, track: int, start: int, found: Alignment) -> Pair:
        section = self._search.section(track, start)
        return Pair(
            similarities(self._section, section, found.key), found.key, found.tempo,
            self._query.notes, self._signs(track), section.tuning_semitones,
            start, self._search.settings.pooled_spectra,
        )  # fmt: skip

    def _rerank(
        self, found: Sequence[Comparison], method: Rerank, leaders: int
    ) -> tuple[Doubles, Doubles]:
        distances = np.array([comparison.distance for comparison in found])
        if method == "none" or not found:
            return distances, distances
        references = self._search.references
        tracks = np.tile(references.typical, (len(found), 1))
        for row, comparison in enumerate(found[:leaders]):
            tracks[row] = self._search.to_references(comparison.candidate.track, comparison.start)
        return references.rerank(
            distances, references.distances_from(self._section), tracks, method
        )

    def _match(self, found: Comparison, reranked: float, equivalent: float) -> CoverMatch:
        track, start, alignment = found.candidate.track, found.start, found.alignment
        evidence = found.opinion.evidence(equivalent)
        log_pair_rate = shipped_chance().log_pair_rate(evidence)
        is_likely = log_pair_rate < LIKELY_LOG_RATE
        section = self._search.section(track, start)
        return CoverMatch(
            track=track,
            evidence=evidence,
            log_pair_rate=log_pair_rate,
            track_sections=found.track_sections,
            distance=found.distance,
            reranked_distance=float(reranked),
            semitones=transposition_semitones(self._section, section, alignment.key),
            passages=self._pair(track, start, alignment).passages() if is_likely else (),
            shingles=found.candidate.shingles,
        )


def has_music(section: Section) -> bool:
    return section.sounding >= MIN_SOUNDING_PROFILES
