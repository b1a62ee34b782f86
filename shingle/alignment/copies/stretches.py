"""Stretches of a query that follow a track, and how they are joined into a timeline."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt

import numpy as np

from shingle.arrays import Doubles, Floats

FRAME_COST = 0.04  # a frame belongs to a stretch if it tends to have a higher cosine than this
NULL_DEVIATION = 0.1  # of the sum of n cosines of unrelated frames, over √n
BURST_FRAMES = 45  # a shorter stretch is judged as if this long: one shared note proves little
EDGE_SHARE = 0.3  # of a stretch's likeness, below which its first and last frames are dropped
MIN_PIECE_FRAMES = 10
BEYOND_DOUBT = 25.0  # trust scales the strength up to here; chance does not reach so far


def strength(cosines: Doubles | Floats, weights: Doubles | Floats) -> float:
    """How many deviations the frames' likeness stands above that of random frames."""
    return float(cosines.sum()) / NULL_DEVIATION / sqrt(max(float(weights.sum()), BURST_FRAMES))


@dataclass(frozen=True)
class Scrutiny:
    """What a closer look at a strong stretch showed."""

    trust: float = 1  # scales the strength; low where such music often agrees by chance
    pooled_strength: float = 0  # together with other occurrences of the same audio
    hub_penalty: float = 0  # where the query comes near many unrelated tracks
    continuity: float | None = None  # high if other sound runs on beneath the edges
    rigid_gain: float = 0  # of the best path that keeps the tempo exactly, cuts aside
    free_gain: float = 0  # of the best path whose timing may wander


@dataclass(frozen=True, eq=False)
class Stretch:
    """Query frames from `start` on, with each one's cosine to the track and its weight."""

    start: int
    cosines: Floats
    weights: Floats  # 1, falling to 0 where the query is still or silent
    track_start: float
    tempo: float
    pitch: float
    scrutiny: Scrutiny = Scrutiny()

    def __len__(self) -> int:
        return len(self.cosines)

    @cached_property
    def stop(self) -> int:
        return self.start + len(self)

    @cached_property
    def strength(self) -> float:
        return strength(self.cosines, self.weights)

    @property
    def score(self) -> float:
        looked = self.scrutiny
        raw = max(self.strength, looked.pooled_strength)
        return raw + (looked.trust - 1) * min(raw, BEYOND_DOUBT) - looked.hub_penalty

    @cached_property
    def gain(self) -> float:
        return float(self.cosines.sum() - FRAME_COST * self.weights.sum())

    @property
    def likeness(self) -> float:
        """The mean cosine. An untouched copy reaches about 0.65, as only signs are stored."""
        return float(self.cosines.sum() / max(self.weights.sum(), 1))

    def at(self, query_frame: float) -> float:
        return self.track_start + self.tempo * (query_frame - self.start)

    def overlap(self, other: "Stretch") -> range:
        return range(max(self.start, other.start), min(self.stop, other.stop))

    def meets(self, query_frame: float, track_frame: float, pitch: float) -> bool:
        """Whether a point lies on this stretch's line, to the precision of a candidate."""
        return abs(self.at(query_frame) - track_frame) <= 2.5 and abs(self.pitch - pitch) <= 0.6

    def cut(self, start: int, stop: int) -> "Stretch":
        kept = slice(start - self.start, stop - self.start)
        cosines, weights = self.cosines[kept], self.weights[kept]
        return replace(
            self, start=start, cosines=cosines, weights=weights, track_start=self.at(start)
        )

    def trimmed(self) -> "Stretch":
        """Without the faint frames at either end, which chance adds to a clear match."""
        gains = self.cosines - max(FRAME_COST, EDGE_SHARE * self.likeness) * self.weights
        totals = np.concatenate([[0], np.cumsum(gains)])
        edge = min(len(self) // 3, 40)
        start, stop = totals[: edge + 1].argmin(), len(self) - totals[::-1][: edge + 1].argmax()
        return self.cut(self.start + int(start), self.start + int(stop))

    def joined(self, later: "Stretch", *, max_gap_frames: int) -> "Stretch | None":
        """One stretch for both, if `later` goes on along the same line."""
        seam = (later.start + self.stop) // 2
        goes_on = self.start <= later.start <= self.stop + max_gap_frames and later.stop > self.stop
        if not (goes_on and self.meets(seam, later.at(seam), later.pitch)):
            return None
        head = self.cut(self.start, min(seam, self.stop))
        tail = later.cut(max(seam, later.start), later.stop)
        gap = np.zeros(tail.start - head.stop, np.float32)
        main, other = sorted([self, later], key=lambda part: -part.gain)
        return Stretch(
            self.start,
            np.concatenate([head.cosines, gap, tail.cosines]),
            np.concatenate([head.weights, gap, tail.weights]),
            self.track_start,
            (later.at(later.stop) - self.track_start) / (later.stop - self.start),
            main.pitch,
            replace(
                main.scrutiny,
                rigid_gain=main.scrutiny.rigid_gain + other.scrutiny.rigid_gain,
                free_gain=main.scrutiny.free_gain + other.scrutiny.free_gain,
            ),
        )


def disjoint(stretches: Iterable[Stretch]) -> list[Stretch]:
    """The best stretch for each part of the query, best first."""
    chosen: list[Stretch] = []
    for stretch in sorted(stretches, key=lambda stretch: -stretch.gain):
        free = np.ones(len(stretch) + 2, np.int8)
        free[[0, -1]] = 0
        for taken in filter(None, map(stretch.overlap, chosen)):
            free[taken.start - stretch.start + 1 : taken.stop - stretch.start + 1] = 0
        for start, stop in stretch.start + np.flatnonzero(np.diff(free)).reshape(-1, 2):
            if stop - start >= min(len(stretch), MIN_PIECE_FRAMES):
                piece = stretch.cut(int(start), int(stop))
                if 2 * len(piece) < len(stretch):  # a scrap does not inherit the whole's proof
                    looked = stretch.scrutiny
                    piece = replace(piece, scrutiny=Scrutiny(looked.trust, 0, looked.hub_penalty))
                chosen.append(piece)
    return chosen
