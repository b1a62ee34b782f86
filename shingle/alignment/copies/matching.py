"""Find the stretches of a query that share audio with tracks, a window at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from shingle.alignment.copies import scrutiny
from shingle.alignment.copies.kernels import Words
from shingle.alignment.copies.lines import COARSE, FINER, Aligner, Line
from shingle.alignment.copies.stretches import Scrutiny, Stretch, strength
from shingle.arrays import Doubles, Flags, Floats
from shingle.results import Finding
from shingle.retrieval import sweeps
from shingle.retrieval.candidates import (
    PITCHES,
    Candidates,
    Finder,
    count_shingles,
    distinct,
    most_voted,
)
from shingle.retrieval.sweeps import Sweep
from shingle.settings import Options
from shingle.shingler.lfcc import relief_of
from shingle.shingler.track import sounding_centres
from shingle.shingler.windows import Window
from shingle.verdict.copies import Exposure, Judge

SCREEN_FLOOR = 3.6  # deviations; this and the next two only save work
COARSE_FLOOR = 4.6
KEPT_FLOOR = 5.0
PROMISING = 6.2  # a weaker track is dropped with its window
CONVINCING = 8.0
TEMPLATE_FRAMES = 200  # a longer stretch is found again by its own candidates
POOLED_GAIN = 1.2  # two true repeats give 1.4; the best of chance ones adds a little too
MAX_CLIMBS = 4
RIVALS = 6  # places in one track that are aligned with the same part of the query
RIVAL_SHARE = 0.6  # of the best one's gain, to be kept: a later window may prove it the true place
CLEAR_LIKENESS = 0.2
EDGE_FRAMES = 8  # a shingle this near a stretch holds little else
Screening = Callable[[Words, Candidates], Doubles]


class Matcher:
    """Takes the windows of one query in order, and gathers stretches by track."""

    def __init__(
        self,
        finder: Finder,
        screen: Screening,
        load_signs: Callable[[int], Words],
        options: Options,
    ) -> None:
        self._finder = finder
        self._screen = screen
        self._load_signs = load_signs
        self._options = options
        self._counts: Counter[int] = Counter()
        self.stretches: dict[int, list[Stretch]] = defaultdict(list)  # in the whole query's frames

    def add(self, window: Window) -> None:
        bands, relief = window.frames, relief_of(window.frames)
        search = _WindowSearch(
            Aligner(bands, relief), self._screen, self._load_signs, self._finder.gate.x_thresh
        )
        for track, line in self._unfinished(window):
            search.follow(track, line)
        is_thorough = self._options.mode != "copy"
        for sweep in sweeps.EVERY_KIND if is_thorough else sweeps.COPIES_ALONE:
            centres = sounding_centres(bands, window.core, sweep.step_frames)
            centres = centres if is_thorough else centres[search.unexplained()[centres]]
            if len(centres) and (self._finder.settings.warped_probes or not sweep.warped):
                search.align(self._finder.find(bands, relief, centres, sweep), sweep)
        self._counts.update(counts := count_shingles(*search.candidates))
        bests = (max(stretch.strength for stretch in found) for found in search.found.values())
        penalty = 0 if self._options.rerank == "none" else scrutiny.hub_penalty(bests, len(counts))
        for track in list(search.found):
            if found := search.scrutinised(track, bands, penalty):
                shifted = [replace(part, start=part.start + window.offset) for part in found]
                _extend(self.stretches[track], shifted, window.offset)

    def findings(self, exposure: Exposure) -> dict[int, Finding]:
        judge = Judge(self.stretches, self._load_signs, exposure)
        found = {t: judge.finding(t, shingles=self._counts[t]) for t in self.stretches}
        # Tracks that did not even align come last among the nearest, in the order of their counts.
        for track, count in self._counts.most_common(self._options.nearest):
            found.setdefault(track, Finding("unrelated", 0, (), count, 2, 2, 1))
        return found

    def _unfinished(self, window: Window) -> Iterator[tuple[int, Line]]:
        """The lines of earlier windows that reach into this one."""
        for track, stretches in self.stretches.items():
            for stretch in stretches:
                if stretch.stop > window.offset + window.core.start and stretch.score >= CONVINCING:
                    frame = max(stretch.stop - 20, window.offset)
                    place = stretch.at(frame)
                    yield track, Line(frame - window.offset, place, stretch.tempo, stretch.pitch)


def _extend(earlier: list[Stretch], found: list[Stretch], offset: int) -> None:
    """Add a window's stretches. Each continues the strongest earlier one that it can."""
    first = min(stretch.start for stretch in found)
    reaching = [number for number, stretch in enumerate(earlier) if stretch.stop >= first]
    reaching.sort(key=lambda number: -earlier[number].gain)
    for stretch in sorted(found, key=lambda stretch: -stretch.gain):
        for number in reaching:
            if joined := earlier[number].joined(stretch, max_gap_frames=0):
                # A window that has heard all of the earlier stretch, and more, knows better.
                earlier[number] = stretch if earlier[number].start >= offset else joined
                reaching.remove(number)
                break
        else:
            earlier.append(stretch)


class _WindowSearch:
    """Narrows candidates down to stretches, in steps that each cost more and pass fewer."""

    def __init__(
        self,
        aligner: Aligner,
        screen: Screening,
        load_signs: Callable[[int], Words],
        x_thresh: float,
    ) -> None:
        self._aligner = aligner
        self._screen = screen
        self._load_signs = load_signs
        self._x_thresh = x_thresh
        self.found: dict[int, list[Stretch]] = defaultdict(list)
        self.candidates: list[Candidates] = []  # of each sweep

    def align(self, candidates: Candidates, sweep: Sweep) -> None:
        if not len(candidates):
            return
        self.candidates.append(candidates)
        frames = max(len(self._aligner), 100)
        if len(candidates) > (limit := int(sweep.screened_per_frame * frames)):
            candidates = most_voted(candidates, x_thresh=self._x_thresh, limit=limit)
        tries = sweep.tries_per_frame * frames
        for track, line in self._screened(candidates):
            if self._is_new(track, line) and self.follow(track, line) < scrutiny.CLEAR_STRENGTH:
                tries -= 1
                if tries < 0:
                    break

    def scrutinised(self, track: int, bands: Floats, hub_penalty: float) -> list[Stretch]:
        """The track's stretches, with a closer look at those that may decide a verdict."""
        aligner, signs, found = self._aligner, self._load_signs(track), self.found[track]
        best = max(found, key=lambda stretch: stretch.gain)
        if best.strength < PROMISING:
            return []
        pooled = 0.0
        if len(best) <= TEMPLATE_FRAMES:  # found once, a sample tells exactly what to look for
            lines, together = scrutiny.echoes(aligner, signs, best)
            pooled = together if together >= POOLED_GAIN * best.strength else 0
            for line in lines:
                if self._is_new(track, line):
                    self.follow(track, line, floor=0)
        kept = []
        for stretch in found:
            middle = (stretch.start + stretch.stop) // 2
            rivals = (other.gain for other in found if other.start <= middle < other.stop)
            if stretch.gain < RIVAL_SHARE * max(rivals):
                continue
            trust = scrutiny.trust(aligner, signs, stretch)
            if not pooled and scrutiny.is_one_chord(bands, stretch):
                trust *= scrutiny.CHORD_TRUST  # unless its repeats add to it, as a sample's do
            looked = Scrutiny(trust, pooled if stretch is best else 0, hub_penalty)
            if trust * max(stretch.strength, looked.pooled_strength) >= CONVINCING:
                rigid, free = scrutiny.timing_gains(aligner, signs, stretch)
                beneath = scrutiny.continuity(bands, stretch.trimmed())
                looked = replace(looked, rigid_gain=rigid, free_gain=free, continuity=beneath)
            kept.append(replace(stretch, scrutiny=looked))
        return kept

    def follow(self, track: int, line: Line, *, floor: float = COARSE_FLOOR) -> float:
        """Refine a line and keep its stretches. Returns its strength."""
        aligner, signs = self._aligner, self._load_signs(track)
        line, run, cosines = aligner.refine(signs, line, COARSE)
        rough = strength(cosines, aligner.weights[run.start : run.stop])
        if rough <= floor or not self._is_new(track, line):
            return rough
        # A candidate may come from a warp two steps from the true one.
        for _ in range(MAX_CLIMBS):
            before = line
            line, run, _ = aligner.refine(signs, aligner.retune(signs, line, run), COARSE)
            if abs(line.tempo - before.tempo) < 0.02 and abs(line.pitch - before.pitch) < 0.3:
                break
        if not self._is_new(track, line):
            return rough
        for grid in FINER:
            line, run, cosines = aligner.refine(signs, line, grid)
            if len(run) < grid.reach_frames:
                break
        line = aligner.unwarped_if_as_good(signs, line, run, cosines)
        kept = [part for part in aligner.stretches(signs, line) if part.strength >= KEPT_FLOOR]
        if kept:
            self.found[track] += kept
        return max((stretch.strength for stretch in kept), default=0)

    def unexplained(self) -> Flags:
        frames = np.ones(len(self._aligner), np.bool_)
        for stretches in self.found.values():
            for stretch in stretches:
                if (
                    stretch.likeness >= CLEAR_LIKENESS
                    and stretch.strength >= scrutiny.CLEAR_STRENGTH
                ):
                    frames[max(stretch.start - EDGE_FRAMES, 0) : stretch.stop + EDGE_FRAMES] = False
        return frames

    def _screened(self, candidates: Candidates) -> Iterator[tuple[int, Line]]:
        """The candidates whose signs agree with the track's, best first."""
        query = np.zeros((len(PITCHES), len(self._aligner), 2), np.uint64)
        for number in np.flatnonzero(np.bincount(candidates.pitch_number)):
            query[number] = self._aligner.signs(PITCHES[number])
        scores = self._screen(query, candidates)
        passed = np.flatnonzero(scores >= SCREEN_FLOOR)
        best = distinct(candidates[passed[np.argsort(-scores[passed], kind="stable")]])
        columns = best.track, best.query_frame, best.track_frame, best.tempo, best.pitch_number
        for track, ours, theirs, tempo, pitch in zip(*map(np.ndarray.tolist, columns), strict=True):
            yield track, Line(ours, float(theirs), tempo, PITCHES[pitch])

    def _is_new(self, track: int, line: Line) -> bool:
        """Whether a line is not known yet, and there is room for it among its rivals."""
        frame, rivals = line.query_frame, 0
        for stretch in self.found.get(track, ()):
            # A faint stretch at another tempo may be a poor fit that crosses the true line.
            if stretch.start <= frame < stretch.stop and (
                abs(stretch.tempo - line.tempo) < 0.06 or stretch.strength > 4 * CONVINCING
            ):
                if stretch.meets(frame, line.track_frame, line.pitch):
                    return False
                rivals += 1
        return rivals < RIVALS
