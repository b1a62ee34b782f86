"""The path of a cover through its track, frame by frame, and the passages that are reported.

The profiles give a guide that is good to a few tenths of a second. The notes sharpen it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from shingle.alignment.covers.notes import SLIP_COST, Notes, agreement, unpacked
from shingle.alignment.covers.warping import Costs, best_path, follow_band, worthwhile
from shingle.arrays import Bytes, Doubles, Floats, Ints
from shingle.shingler.windows import moving_mean
from shingle.units import FRAME_RATE_HZ

# A steady path that goes on through faint stretches gives the notes most to say.
STEADY_COSTS = Costs(step=0.25, warp=5.0, jump=18.0)
STEADY_SMOOTHING_FRAMES = 127
# Once a cover is known, its path may follow the performance more freely.
FREE_COSTS = Costs(step=0.4, warp=4.0, jump=18.0)
FREE_SMOOTHING_FRAMES = 63
FREE_REACH_FRAMES = 10
PATH_SMOOTHING_FRAMES = 21
MARGIN_FRAMES = 30  # of the track, around what a path visits
MIN_RUN_PROFILES = 6
CHANCE_GAIN = 0.45  # a frame of a path through unrelated music gains about this
GAIN_SHARE = 0.5  # of a path's mean gain; a passage ends where it falls below this
ENTRY_COST = 50.0
TOLERANCE_FRAMES = 3  # how far a passage's straight line may lie from the path


@dataclass(frozen=True)
class Passage:
    """Seconds from the start of the query and of the track, along a straight line."""

    query_start: float
    query_end: float
    track_start: float
    track_end: float

    @property
    def tempo(self) -> float:
        return (self.track_end - self.track_start) / (self.query_end - self.query_start)


@dataclass(frozen=True)
class _Run:
    """A stretch of a guide without jumps. The arrays have an entry for each frame of the query."""

    query: Ints
    track: Ints
    similarity: Doubles  # of the profiles


@dataclass(frozen=True, eq=False)
class Pair:
    """A query and a section of a track, in the key and at the tempo that fit best."""

    similarity: Floats  # query profiles × section profiles
    key: int
    tempo: float
    query_notes: Notes
    track_signs: Bytes  # all of them
    track_tuning_semitones: float
    section_start: int  # a profile of the track
    pooled_spectra: int

    def note_agreement(self) -> float:
        runs = self._runs(STEADY_COSTS, STEADY_SMOOTHING_FRAMES)
        if not runs:
            return 0.0
        notes, first = self._track_notes(runs)
        frames = self.query_notes.against(notes, self.key, np.hstack([run.query for run in runs]))
        return agreement(frames, notes.frames, np.hstack([run.track for run in runs]) - first)

    def passages(self) -> tuple[Passage, ...]:
        """Where the piece is played, in the query's order. Passages abut where the tempo bends."""
        runs = self._runs(FREE_COSTS, FREE_SMOOTHING_FRAMES)
        if not runs:
            return ()
        notes, first = self._track_notes(runs)
        paths, gains = [], []
        for run in runs:
            frames = self.query_notes.against(notes, self.key, run.query)
            places, gain = follow_band(
                frames, notes.frames, run.track - first, FREE_REACH_FRAMES, SLIP_COST
            )
            slips = (places - run.track).astype(np.float32)
            path: Doubles = np.add(run.track, moving_mean(slips, PATH_SMOOTHING_FRAMES))
            paths.append(np.column_stack([run.query, first + path.clip(0, len(notes.frames) - 1)]))
            gains.append(gain + run.similarity / self.pooled_spectra)
        needed = max(CHANCE_GAIN, GAIN_SHARE * float(np.hstack(gains).mean()))
        # The best stretch is reported, however faint it is.
        entry_cost = min(ENTRY_COST, 0.9 * max(_best_sum(gain - needed) for gain in gains))
        found = []
        for path, gain in zip(paths, gains, strict=True):
            played = worthwhile(gain - needed, entry_cost)
            for start, stop in np.flatnonzero(np.diff(played, prepend=0, append=0)).reshape(-1, 2):
                found += _straightened(path[start:stop])
        return tuple(found)

    def _runs(self, costs: Costs, smoothing_frames: int) -> list[_Run]:
        runs = []
        for cells in best_path(self.similarity, self.tempo, costs):
            if len(cells) < MIN_RUN_PROFILES:
                continue
            rows, columns = (cells + 0.5 + [0, self.section_start]).T * self.pooled_spectra
            frames = np.arange(int(rows[0]), int(rows[-1]) + 1)
            line = np.interp(frames, rows[[0, -1]], columns[[0, -1]])
            slips = (np.interp(frames, rows, columns) - line).astype(np.float32)
            smooth = moving_mean(moving_mean(slips, smoothing_frames), smoothing_frames)
            similarity = np.interp(frames, rows, self.similarity[*np.rint(cells.T).astype(int)])
            runs.append(_Run(frames, np.rint(line + smooth).astype(np.int64), similarity))
        return runs

    def _track_notes(self, runs: list[_Run]) -> tuple[Notes, int]:
        """Of the part that the runs visit, and its first frame."""
        first = max(min(int(run.track.min()) for run in runs) - MARGIN_FRAMES, 0)
        stop = max(int(run.track.max()) for run in runs) + MARGIN_FRAMES
        details = unpacked(self.track_signs[first:stop])
        return Notes.prepare(details, self.track_tuning_semitones), first


def _best_sum(gains: Doubles) -> float:
    """Of any one stretch."""
    sums = np.append(0, np.cumsum(gains))
    return float((sums - np.minimum.accumulate(sums)).max())


def _straightened(path: Doubles) -> list[Passage]:
    corners = path[[0, *_corners(path, 0, len(path) - 1)]] / FRAME_RATE_HZ
    return [
        Passage(start[0], end[0], start[1], end[1])
        for start, end in pairwise(corners.tolist())
        if end[0] > start[0] and end[1] > start[1]
    ]


def _corners(path: Doubles, first: int, last: int) -> Iterator[int]:
    """Douglas and Peucker's simplification: the places that it keeps after `first`."""
    part = path[first : last + 1]
    errors = np.abs(part[:, 1] - np.interp(part[:, 0], *part[[0, -1]].T))
    # A corner in the first or last second would leave a passage too short to have a tempo.
    errors[:FRAME_RATE_HZ] = errors[-FRAME_RATE_HZ:] = 0
    if errors.max() <= TOLERANCE_FRAMES:
        yield last
    else:
        yield from _corners(path, first, first + int(errors.argmax()))
        yield from _corners(path, first + int(errors.argmax()), last)
