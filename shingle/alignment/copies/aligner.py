"""Follow a track through one reading of a query, as its time and pitch bend and jump.

A candidate is first fitted with a straight line, which is cheap and rules most of them out. What
is left is traced: a path may slip a tick off the line, or jump, and the line is bent after it.
The proof is independent of the candidate, since it rests on detail frames and not on LFCC ones.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import ceil, sqrt

import numpy as np

from shingle.alignment.copies import kernels
from shingle.alignment.copies.kernels import NOWHERE, SCREEN_PHASES
from shingle.arrays import Doubles, Flags, Floats, Ints, Words
from shingle.shingler.details import DETAIL_BANDS, details_of, signs_of, transposed, transposed_fit
from shingle.shingler.lfcc import relief_of
from shingle.shingler.shingles import norms, unit
from shingle.shingler.windows import moving_mean, runs
from shingle.units import PHASES

FRAME_COST = 0.04  # a frame belongs to a path if it tends to have a higher cosine than this
SLIP_COST = 0.3
ENTRY_COST = 1.5
NULL_DEVIATION = 0.1  # of the sum of n cosines of unrelated frames, over √n
BURST_FRAMES = 45  # a shorter path is judged as if this long: one shared note proves little
CLEAR_STRENGTH = 10.0  # a fainter line is not bent, which would only fit it to noise
STILL_NORM = 0.35  # detail frames shorter than this are a steady sound's flicker
WHITENING_FRAMES = 130
WHITENING_RIDGE = 2
LINE_FRAMES = 40  # either side of a candidate
LINE_SHIFT_TICKS = 6
LINE_TILTS: Doubles = np.array(sorted(np.linspace(-0.06, 0.06, 17).round(4), key=abs))
MAX_CLIMBS = 3
PITCH_STEP = 0.125
PITCH_SLIP_COST = 0.15
MARGIN_FRAMES = 100
FAINT_REACH_TICKS, CLEAR_REACH_TICKS = 6, 56
BENDING_FRAMES = 151  # a fader takes about this long to move
MAX_BENDS = 6


def strength(cosines: Floats, weights: Floats) -> float:
    """How many deviations the frames' likeness stands above that of random frames."""
    return float(cosines.sum()) / NULL_DEVIATION / sqrt(max(float(weights.sum()), BURST_FRAMES))


@dataclass(frozen=True)
class Line:
    """A track frame, the tick at which the query has it, and the warp between them."""

    track_frame: int
    tick: float
    tempo: float
    pitch: float
    strength: float = 0

    def ticks(self, track_frames: Ints) -> Doubles:
        return self.tick + PHASES / self.tempo * (track_frames - self.track_frame)


@dataclass(frozen=True, eq=False)
class Trace:
    """A path with no jump. Its arrays have a row for each track frame from `first` on."""

    first: int
    ticks: Ints
    guide: Doubles  # where a tempo that only bends slowly would put each row
    pitches: Doubles
    theirs: Floats  # the track's frames, at the query's pitch
    cosines: Floats
    weights: Floats  # about 1, falling to 0 where the query is still or silent

    def __len__(self) -> int:
        return len(self.ticks)

    @cached_property
    def strength(self) -> float:
        return strength(self.cosines, self.weights)

    def rows(self, start: int, stop: int) -> "Trace":
        columns = (getattr(self, column.name) for column in fields(self)[1:])
        return Trace(self.first + start, *(column[start:stop] for column in columns))

    def best_rows(self, count: int) -> "Trace":
        """The part of that length, at most, that agrees best."""
        sums = np.convolve(self.cosines, np.ones(min(count, len(self))), "valid")
        return self.rows(int(sums.argmax()), int(sums.argmax()) + count)

    @property
    def is_warped(self) -> bool:
        """By more than fitting a faint line to noise would explain."""
        drift_ticks = abs(self.guide[-1] - self.guide[0] - PHASES * (len(self) - 1))
        return bool(drift_ticks > 0.04 * len(self) + 1 or abs(self.pitches.mean()) > 0.2)


class Aligner:
    def __init__(self, frames: Floats, white: Floats) -> None:
        """Both are ticks × 128, at about unit norm. The second is the one that is aligned."""
        self.frames, self.white = frames, white
        self.weights: Floats = np.vecdot(white, white)
        self._costs = np.float32(FRAME_COST) * self.weights
        self._signs: dict[float, Words] = {}

    @classmethod
    def of_bands(cls, bands: Floats, trust: Floats | None = None) -> "Aligner":
        """From frames × PHASES × BANDS. `trust` scales each tick, by about 1 on the whole."""
        frames = unit(details_of(relief_of(bands)).reshape(-1, DETAIL_BANDS), floor=STILL_NORM)
        blocks = np.array_split(frames, max(round(len(bands) / WHITENING_FRAMES), 1))
        white = np.concatenate([_whitened(block) for block in blocks])
        lengths = norms(frames) if trust is None else norms(frames) * trust
        return cls(frames, unit(white) * lengths[:, None])

    @classmethod
    def of_signs(cls, signs: Words) -> "Aligner":
        """A stored track as a query. Its ticks are blends of its frames."""
        frames = kernels.unpack(signs, 0, len(signs) + 1)
        shares = np.arange(PHASES, dtype=np.float32)[:, None] / PHASES
        blends = frames[:-1, None] * (1 - shares) + frames[1:, None] * shares
        ticks = unit(blends.reshape(-1, DETAIL_BANDS).astype(np.float32))
        return cls(ticks, ticks)

    def signs(self, pitch: float) -> Words:
        """Of every half frame, had the query been lower by `pitch`."""
        if pitch not in self._signs:
            halves = transposed(self.white[:: PHASES // SCREEN_PHASES], pitch)
            self._signs[pitch] = signs_of(halves).view("<u8")
        return self._signs[pitch]

    def blurred_signs(self) -> Words:
        """Of every frame, with the ticks around it: they fit a track at any phase."""
        return signs_of(moving_mean(self.white, PHASES + 1)[::PHASES]).view("<u8")

    def gains(self, theirs: Floats, ticks: Doubles, reach: int) -> Floats:
        return kernels.gains(self.white, self._costs, theirs, ticks, reach)

    def trace_at(self, trace: Trace, ticks: Ints) -> Trace:
        """The same track frames, at other ticks."""
        guide = trace.guide + ticks[0] - trace.ticks[0]
        return self._trace(
            trace.first, ticks.astype(np.float64), guide, trace.pitches, trace.theirs
        )

    def fit_line(self, track: Words, line: Line, floor: float) -> Line:
        """The best line near this one. Above the `floor` of strength, its pitch is fitted too."""
        for _ in range(MAX_CLIMBS):  # a candidate may come from a warp two steps from the true one
            before, (line, ours, theirs) = line, self._tilted(track, line)
            if line.strength <= floor:
                break
            cross = theirs.T @ ours
            pitches = (line.pitch + PITCH_STEP * step for step in (0, -1, 1, -2, 2, -3, 3))
            line = replace(line, pitch=max(pitches, key=lambda p: transposed_fit(cross, -p)))
            if abs(line.tempo / before.tempo - 1) < 0.04 and abs(line.pitch - before.pitch) < 0.2:
                break
        return line

    def straight(self, track: Words, line: Line) -> Trace:
        """The line as it is, however little it gains."""
        first = max(line.track_frame - LINE_FRAMES // 2, 0)
        theirs = transposed(kernels.unpack(track, first, first + LINE_FRAMES), -line.pitch)
        guide = line.ticks(first + np.arange(LINE_FRAMES))
        return self._trace(first, guide, guide, np.full(LINE_FRAMES, line.pitch), theirs)

    def traces(self, track: Words, line: Line) -> list[Trace]:
        """Every path near the line that gains more than it costs, as far as they go on."""
        is_clear = line.strength >= CLEAR_STRENGTH
        rows = np.array([line.track_frame])
        guide, pitches = line.ticks(rows), np.array([line.pitch])
        paces, margin = np.array([PHASES / line.tempo]), MARGIN_FRAMES
        for bend in range(MAX_BENDS):
            rows, guide, pitches = self._extended(len(track), rows, guide, pitches, paces, margin)
            plain = kernels.unpack(track, rows[0], rows[-1] + 1)
            theirs = _at_pitches(plain, pitches)
            reach = CLEAR_REACH_TICKS if is_clear else FAINT_REACH_TICKS
            path = kernels.best_path(self.gains(theirs, guide, reach), SLIP_COST, ENTRY_COST)
            whole = self._trace(int(rows[0]), guide + path - reach, guide, pitches, theirs)
            found = [whole.rows(*span) for span in runs(path != NOWHERE)]
            was_clear = is_clear
            is_clear = any(trace.strength >= CLEAR_STRENGTH for trace in found)
            goes_on = bool(found) and self._goes_on(found, rows, guide, len(track))
            if not (goes_on or (is_clear and (bend == 0 or not was_clear))):
                break
            kept = slice(found[0].first - rows[0], found[-1].first + len(found[-1]) - rows[0])
            rows, guide, pitches = rows[kept], guide[kept], pitches[kept]
            if is_clear:
                paces, guide = _bent(found)
                pitches = self._retuned(
                    plain[kept], whole.ticks[kept], path[kept] != NOWHERE, pitches
                )
            margin *= 2 if goes_on else 1
        # The band may have caught a path that runs across it.
        return [
            replace(t, guide=_bent([t])[1]) if t.strength >= CLEAR_STRENGTH else t for t in found
        ]

    def _trace(
        self, first: int, path: Doubles, guide: Doubles, pitches: Doubles, theirs: Floats
    ) -> Trace:
        ticks = np.clip(path + 0.5, 0, len(self.white) - 1).astype(np.int64)
        cosines = np.vecdot(self.white[ticks], theirs)
        return Trace(first, ticks, guide, pitches, theirs, cosines, self.weights[ticks])

    def _tilted(self, track: Words, line: Line) -> tuple[Line, Floats, Floats]:
        """The best line at this pitch, pivoted on the middle of its run; and that run's frames."""
        start = max(line.track_frame - LINE_FRAMES, 0)
        plain = kernels.unpack(track, start, line.track_frame + LINE_FRAMES)
        theirs, rows = transposed(plain, -line.pitch), np.arange(start, start + len(plain))
        pace, pivot = PHASES / line.tempo, line.track_frame - start
        reach = ceil(LINE_SHIFT_TICKS + LINE_TILTS.max() * pace * LINE_FRAMES) + 1
        band = self.gains(theirs, line.ticks(rows), reach)
        tilt, shift, first, stop = kernels.best_line(
            band, pivot, pace * LINE_TILTS, LINE_SHIFT_TICKS
        )
        middle = start + (first + stop) // 2
        tick = line.tick + shift + (pace + tilt) * (middle - line.track_frame)
        tilted = Line(middle, tick, PHASES / (pace + tilt), line.pitch)
        ticks = (tilted.ticks(rows[first:stop]) + 0.5).astype(np.int64)
        ours = self.white.take(ticks, axis=0, mode="clip")
        fit = strength(np.vecdot(ours, theirs[first:stop]), self.weights.take(ticks, mode="clip"))
        return replace(tilted, strength=fit), ours, plain[first:stop]

    def _extended(
        self, length: int, rows: Ints, guide: Doubles, pitches: Doubles, paces: Doubles, margin: int
    ) -> tuple[Ints, Doubles, Doubles]:
        """Straight on from both ends, while the track and the query last."""
        room = CLEAR_REACH_TICKS + guide[0], CLEAR_REACH_TICKS + len(self.white) - guide[-1]
        before = max(min(margin, rows[0], int(room[0] / paces[0])), 0)
        after = max(min(margin, length - 1 - rows[-1], int(room[1] / paces[-1])), 0)
        sides = (
            guide[0] - paces[0] * np.arange(before, 0, -1),
            guide[-1] + paces[-1] * np.arange(1, after + 1),
        )
        return (
            np.arange(rows[0] - before, rows[-1] + after + 1),
            np.concatenate([sides[0], guide, sides[1]]),
            np.concatenate([pitches[:1].repeat(before), pitches, pitches[-1:].repeat(after)]),
        )

    def _goes_on(self, found: list[Trace], rows: Ints, guide: Doubles, length: int) -> bool:
        """Whether the paths come near an end of what was searched, with more beyond it."""
        near = MARGIN_FRAMES // 2
        opens = found[0].first < rows[0] + near and rows[0] > 0 and guide[0] > 0
        stop = found[-1].first + len(found[-1])
        closes = stop > rows[-1] - near and rows[-1] < length - 1 and guide[-1] < len(self.white)
        return bool(opens or closes)

    def _retuned(self, plain: Floats, ticks: Ints, is_on: Flags, pitches: Doubles) -> Doubles:
        """Each row's pitch, along a second path: through pitches, and not through ticks."""
        tried = np.arange(
            pitches.min() - 3 * PITCH_STEP, pitches.max() + 3.5 * PITCH_STEP, PITCH_STEP
        )
        ours = self.white[ticks] * is_on[:, None]
        fits = np.column_stack([np.vecdot(ours, transposed(plain, -pitch)) for pitch in tried])
        return np.asarray(tried[kernels.best_path(fits + np.float32(10), PITCH_SLIP_COST, 0.0)])


def _at_pitches(frames: Floats, pitches: Doubles) -> Floats:
    if pitches.min() == pitches.max():
        return transposed(frames, -pitches[0])
    raised = np.empty_like(frames)
    for pitch in np.unique(pitches):
        raised[pitches == pitch] = transposed(frames[pitches == pitch], -pitch)
    return raised


def _bent(found: list[Trace]) -> tuple[Doubles, Doubles]:
    """Ticks a row, smoothed along the traces but not over their jumps; and the guide they give."""
    first, stop = found[0].first, found[-1].first + len(found[-1])
    sums = np.zeros((stop - first, 2), np.float32)
    for trace in found:
        trust = max(float(trace.cosines.mean()), 1e-3) ** 2
        rows = sums[trace.first - first + 1 :][: len(trace) - 1]
        rows[:, 0], rows[:, 1] = trust * np.diff(trace.ticks), trust
    steps, weights = (moving_mean(sums, BENDING_FRAMES) + 0.02 * sums.mean(axis=0)).T
    paces = np.maximum(steps / np.maximum(weights, 1e-9), 1).astype(np.float64)
    guide, best = np.cumsum(paces), max(found, key=lambda trace: trace.strength)
    return paces, guide + np.median(best.ticks - guide[best.first - first :][: len(best)])


def _whitened(frames: Floats) -> Floats:
    """Divided by their own covariance, so that a held chord counts once, not once a frame."""
    covariance = frames[::2].T @ frames[::2]
    covariance /= covariance.trace() / len(covariance) + np.float32(1e-20)
    covariance.flat[:: len(covariance) + 1] += WHITENING_RIDGE
    return np.asarray(frames @ np.linalg.inv(covariance))
