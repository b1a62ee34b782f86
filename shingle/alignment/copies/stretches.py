"""Stretches of a query that follow a track, and how the best of them make one timeline."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log

import numpy as np
from numpy.typing import NDArray

from shingle.alignment.copies import kernels
from shingle.alignment.copies.aligner import ENTRY_COST, FRAME_COST
from shingle.arrays import Doubles
from shingle.shingler.windows import run_starts

EDGE_SHARE = 0.3  # of a stretch's likeness, below which its first and last frames are dropped
EDGE_FRAMES = 40
LENGTH_BONUS = 0.08  # a loop fits in many places, and the one that lasts longest is the true one
Frames = NDArray[np.void]  # a record for each query frame, with `cosine`, `weight` and `pitch`


@dataclass(frozen=True, order=True)
class Proof:
    """Why a stretch is no coincidence, and how rarely unrelated music does as well."""

    log_pair_rate: float = np.inf
    evidence: dict[str, float] = field(default_factory=dict, compare=False)
    distance: float = 1
    reranked_distance: float = 1


@dataclass(frozen=True, eq=False)
class Stretch:
    """Query frames from `start` on, each with its place in the track."""

    start: int
    places: Doubles
    frames: Frames
    proof: Proof = Proof()

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def stop(self) -> int:
        return self.start + len(self)

    @cached_property
    def gains(self) -> Doubles:
        return np.asarray(self.frames["cosine"] - FRAME_COST * self.frames["weight"], np.float64)

    @cached_property
    def likeness(self) -> float:
        """The mean cosine. An untouched copy reaches about 0.7, as only signs are stored."""
        return float(self.frames["cosine"].sum() / max(self.frames["weight"].sum(), 1))

    @cached_property
    def tempo(self) -> float:
        """The mean, which is negative if the query runs backwards."""
        return float(self.frames["tempo"].mean())

    @cached_property
    def pitch(self) -> float:
        return float(np.average(self.frames["pitch"], weights=np.maximum(self.gains, 1e-6)))

    def at(self, frame: float) -> float:
        """The place in the track, straight on past either end."""
        nearest = min(max(round(frame) - self.start, 0), len(self) - 1)
        beyond = frame - self.start - nearest
        return float(self.places[nearest] + self.frames["tempo"][nearest] * beyond)

    def jump_to(self, later: "Stretch") -> float:
        """By how many track frames `later` misses this one's line, where they meet."""
        seam = (later.start + min(self.stop, later.stop)) / 2
        if self.tempo * later.tempo < 0 or abs(self.tempo / later.tempo - 1) > 0.15:
            return np.inf
        return abs(self.at(seam) - later.at(seam))

    def cut(self, start: int, stop: int) -> "Stretch":
        kept = slice(start - self.start, stop - self.start)
        return replace(self, start=start, places=self.places[kept], frames=self.frames[kept])

    def trimmed(self) -> "Stretch":
        """Without the faint frames at either end, which chance adds to a clear match."""
        cost = max(FRAME_COST, EDGE_SHARE * self.likeness)
        totals = np.append(0, np.cumsum(self.frames["cosine"] - cost * self.frames["weight"]))
        edge = min(len(self) // 3, EDGE_FRAMES)
        start, stop = totals[: edge + 1].argmin(), len(self) - totals[::-1][: edge + 1].argmax()
        return self.cut(self.start + int(start), self.start + int(stop))

    def joined(self, later: "Stretch") -> "Stretch":
        """One stretch for both. They meet in the middle of what they share, or over their gap."""
        seam = (later.start + self.stop) // 2
        head = self.cut(self.start, min(seam, self.stop))
        tail = later.cut(max(seam, later.start), later.stop)
        gap = np.zeros(tail.start - head.stop, self.frames.dtype)
        gap["tempo"], gap["pitch"] = later.frames["tempo"][0], later.pitch
        bridge = np.linspace(self.at(head.stop - 1), later.at(tail.start), len(gap) + 2)[1:-1]
        return Stretch(
            self.start,
            np.concatenate([head.places, bridge, tail.places]),
            np.concatenate([head.frames, gap, tail.frames]),
            min(self.proof, later.proof),
        )


def disjoint(stretches: Sequence[Stretch]) -> list[Stretch]:
    """In order, the parts of stretches that together gain most, one for each part of the query."""
    first = min(stretch.start for stretch in stretches)
    lanes: list[int] = []  # where the last stretch in each ends
    placed = []
    for stretch in sorted(stretches, key=lambda stretch: stretch.start):
        lane = next((n for n, stop in enumerate(lanes) if stop < stretch.start), len(lanes))
        lanes[lane : lane + 1] = [stretch.stop]
        placed.append((stretch, slice(stretch.start - first, stretch.stop - first), lane))
    band = np.full((max(lanes) - first, len(lanes)), -1e4, np.float32)
    owners = np.zeros(band.shape, np.int64)
    for number, (stretch, rows, lane) in enumerate(placed):
        bonus = 1 + LENGTH_BONUS * log(max(stretch.gains.sum(), 1))
        band[rows, lane], owners[rows, lane] = bonus * stretch.gains, number
    path = kernels.best_path(band, 1e9, ENTRY_COST)
    chosen = np.where(path == kernels.NOWHERE, -1, owners[np.arange(len(path)), path])
    starts = run_starts(chosen).tolist()
    # Each proof goes to the part that took most of its stretch's frames, and scraps get none.
    proofs = [Proof()] * len(starts)
    numbers = np.where(chosen < 0, -1, np.searchsorted(starts, np.arange(len(path)), "right") - 1)
    for stretch, rows, _ in placed:
        if len(taken := numbers[rows][numbers[rows] >= 0]):
            heir = taken[0] + np.bincount(taken - taken[0]).argmax()
            proofs[heir] = min(proofs[heir], stretch.proof)
    return [
        replace(placed[chosen[start]][0].cut(first + start, first + stop), proof=proof)
        for start, stop, proof in zip(starts, [*starts[1:], len(path)], proofs, strict=True)
        if chosen[start] >= 0
    ]


def extend(earlier: list[Stretch], found: list[Stretch], offset: int) -> None:
    """Add a window's stretches. Each continues the strongest earlier one that it can."""
    reaching = [number for number, stretch in enumerate(earlier) if stretch.stop > offset]
    reaching.sort(key=lambda number: -earlier[number].gains.sum())
    for stretch in sorted(found, key=lambda stretch: -stretch.gains.sum()):
        for number in reaching:
            old = earlier[number]
            if stretch.start < old.stop <= stretch.stop and old.jump_to(stretch) <= 1:
                # A window that has heard all of the earlier stretch, and more, knows better.
                is_known = stretch.start <= old.start
                earlier[number] = (
                    replace(stretch, proof=min(old.proof, stretch.proof))
                    if is_known
                    else old.joined(stretch)
                )
                reaching.remove(number)
                break
        else:
            earlier.append(stretch)
