"""Align one window of a query with a track: shared audio lies on a straight line.

The proof is independent of the candidate: detail frames hold six times what LFCC frames do.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from shingle.alignment.copies import kernels
from shingle.alignment.copies.kernels import Words
from shingle.alignment.copies.stretches import FRAME_COST, Stretch, strength
from shingle.arrays import Doubles, Floats
from shingle.shingler.details import details_of, signs_of, transposed, transposed_fit
from shingle.shingler.lfcc import lulls
from shingle.shingler.shingles import norms, unit

WHITENING_FRAMES = 130
WHITENING_RIDGE = 2
STILL_NORM = 0.35  # detail frames shorter than this are a steady sound's flicker
PITCH_STEP = 0.125
FAINT_STRENGTH = 15.0
MIN_GAIN = 1.0
MAX_LOSS = 1.5  # about 4 s with nothing in common ends a stretch


@dataclass(frozen=True)
class Line:
    """A point where query and track frames meet, and the warp between them."""

    query_frame: int
    track_frame: float
    tempo: float
    pitch: float

    def at(self, query_frames: Doubles | float) -> Doubles:
        return np.asarray(self.track_frame + self.tempo * (query_frames - self.query_frame))


@dataclass(frozen=True)
class Grid:
    """How far along a line to look, and which changes to its tempo and offset to try."""

    reach_frames: int
    tilts: Doubles
    shifts: Doubles


COARSE = Grid(40, np.linspace(-0.06, 0.06, 9), np.linspace(-2, 2, 9))
SHIFT_ONLY = Grid(120, np.zeros(1), np.linspace(-1, 1, 9))
FINER = (
    Grid(120, np.linspace(-0.021, 0.021, 15), np.linspace(-0.6, 0.6, 5)),
    Grid(720, np.linspace(-0.002, 0.002, 9), np.linspace(-0.25, 0.25, 3)),
)


class Aligner:
    """A window's detail frames, whitened by their own covariance, at any pitch."""

    def __init__(self, bands: Floats, relief: Floats) -> None:
        frames = unit(details_of(relief), floor=STILL_NORM)
        lengths = norms(frames)
        frames = unit(details_of(relief * lulls(bands) ** 0.4)) * lengths[:, None]
        blocks = np.array_split(frames, max(round(len(frames) / WHITENING_FRAMES), 1))
        white = np.concatenate([_whitened(block) for block in blocks])
        self.weights: Doubles = lengths.astype(np.float64) ** 2
        self._lengths = lengths[:, None]
        self._white = white
        self._by_pitch: dict[float, Floats] = {}

    def __len__(self) -> int:
        return len(self.weights)

    def frames(self, pitch: float) -> Floats:
        if pitch not in self._by_pitch:
            self._by_pitch[pitch] = unit(transposed(self._white, pitch)) * self._lengths
        return self._by_pitch[pitch]

    def signs(self, pitch: float) -> Words:
        return signs_of(transposed(self._white, pitch)).view("<u8")

    def refine(self, track: Words, line: Line, grid: Grid) -> tuple[Line, range, Doubles]:
        """The best line near this one, pivoted on the middle of its run; that run; its cosines."""
        start = max(line.query_frame - grid.reach_frames, 0)
        stop = min(line.query_frame + grid.reach_frames, len(self))
        pivot = line.query_frame - start
        reach = ceil(grid.tilts[-1] * max(pivot, stop - line.query_frame) + grid.shifts[-1])
        cosines, columns = self.band(track, line, range(start, stop), reach)
        costs = FRAME_COST * self.weights[start:stop]
        tilt, shift, first, last = kernels.best_line(
            cosines, columns, costs, pivot, grid.tilts, grid.shifts
        )
        curve = kernels.along(cosines, columns + shift + tilt * (np.arange(len(columns)) - pivot))
        middle, tempo = start + (first + last) // 2, line.tempo + tilt
        place = line.track_frame + shift + tempo * (middle - line.query_frame)
        run = range(start + first, start + last)
        return Line(middle, place, tempo, line.pitch), run, curve[first:last]

    def retune(self, track: Words, line: Line, run: range) -> Line:
        """The line at the nearby pitch that fits the run best."""
        theirs = sample(track, line.at(np.arange(run.start, run.stop, dtype=np.float64)))
        cross = self._white[run.start : run.stop].T @ theirs
        steps = (line.pitch + PITCH_STEP * step for step in (0, -1, 1, -2, 2, -3, 3))
        fits = {pitch: transposed_fit(cross, pitch) for pitch in steps}
        if 0 in fits:  # interpolation smooths away noise, which flatters every other pitch
            fits[0] *= 1.04
        return replace(line, pitch=max(fits, key=fits.__getitem__))

    def unwarped_if_as_good(self, track: Words, line: Line, run: range, cosines: Doubles) -> Line:
        """A faint line's small warp is mostly fitted noise, and no warp at all is far likelier."""
        fitted = strength(cosines, self.weights[run.start : run.stop])
        if fitted > FAINT_STRENGTH or abs(line.tempo - 1) > 0.03 or abs(line.pitch) > 0.4:
            return line
        plain, run, cosines = self.refine(track, replace(line, tempo=1.0, pitch=0.0), SHIFT_ONLY)
        as_good = strength(cosines, self.weights[run.start : run.stop]) > 0.9 * fitted
        return plain if as_good else line

    def stretches(self, track: Words, line: Line) -> Iterator[Stretch]:
        """Every run of the line that gains more than it costs."""
        cosines, columns = self.band(track, line, range(len(self)), 0)
        curve = kernels.along(cosines, columns)
        for start, stop in kernels.runs(curve - FRAME_COST * self.weights, MIN_GAIN, MAX_LOSS):
            run, weights = np.array([curve[start:stop], self.weights[start:stop]], np.float32)
            yield Stretch(start, run, weights, float(line.at(start)), line.tempo, line.pitch)

    def band(self, track: Words, line: Line, span: range, reach: int) -> tuple[Floats, Doubles]:
        """Cosines within `reach` frames of the line, and the line's column in each row."""
        places = line.at(np.arange(span.start, span.stop, dtype=np.float64))
        cosines = kernels.band(
            self.frames(line.pitch)[span.start : span.stop], track, places, reach
        )
        return cosines, reach + np.minimum(places % 1, 0.999999)  # rounding must not leave the row


def _whitened(frames: Floats) -> Floats:
    """Divided by their own covariance, so that a held chord counts once, not once a frame."""
    covariance = frames.T @ frames
    covariance /= covariance.trace() / len(covariance) + np.float32(1e-20)
    covariance.flat[:: len(covariance) + 1] += WHITENING_RIDGE
    return np.asarray(frames @ np.linalg.inv(covariance))


def sample(track: Words, places: Doubles) -> Floats:
    """The track's unit frames at rising fractional places."""
    left = np.floor(places).astype(np.int64)
    frames = kernels.unpack(track, int(left[0]), int(left[-1]) + 2)
    rows, weights = left - left[0], (places - left).astype(np.float32)[:, None]
    return unit((1 - weights) * frames[rows] + weights * frames[rows + 1])
