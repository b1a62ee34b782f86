"""The compiled loops of alignment.

A line maps query frame q to track frame `track_frame + tempo · (q − query_frame)`. A track is its
sign words (frames × 2), and a query its detail frames at unit norm, or shorter where it is still.
"""

import numpy as np
from numpy.typing import NDArray

from shingle.arrays import Doubles, Floats, Ints
from shingle.shingler.details import DETAIL_BANDS
from shingle_index.compiling import compiled, inner, load64, popcount, prefetch

Words = NDArray[np.uint64]
SCREEN_FRAMES = 22  # either side of a candidate
SCREENED_AHEAD = 4  # candidates whose frames are on their way to the cache
FRAME_BYTES = DETAIL_BANDS // 8
NEIGHBOUR_COSINE = 0.3  # of successive detail frames, typically
_OCTET_VALUES = np.float32(DETAIL_BANDS**-0.5) * np.where(
    np.arange(256)[:, None] >> np.arange(8) & 1, np.float32(1), np.float32(-1)
)


@compiled
def screen(
    query: Ints, tracks: Ints, view: Ints, query_frame: Ints, track_frame: Ints, tempo: Doubles
) -> Doubles:
    """For each candidate, by how many deviations its signs agree more often than chance.

    `query` is views × frames × 2 words. A row of `tracks` is the address and the size of a
    candidate's track. The best of three offsets counts, since candidates are coarse.
    """
    scores = np.empty(len(view))
    for n in range(len(view)):
        ahead = min(n + SCREENED_AHEAD, len(view) - 1)
        middle = tracks[ahead, 0] + FRAME_BYTES * track_frame[ahead]
        for step in range(-SCREEN_FRAMES - 2, SCREEN_FRAMES + 3, 4):
            prefetch(middle + FRAME_BYTES * step)
        signs, centre, last = np.uint64(view[n]), query_frame[n], tracks[n, 1] // FRAME_BYTES - 1
        early = level = late = frames = 0
        for q in range(
            max(centre - SCREEN_FRAMES, 0), min(centre + SCREEN_FRAMES + 1, query.shape[1])
        ):
            t = int(track_frame[n] + (q - centre) * tempo[n] + 0.5)
            low, high = query[signs, np.uint64(q), 0], query[signs, np.uint64(q), 1]
            at = tracks[n, 0] + FRAME_BYTES * t
            if 1 <= t < last and low and load64(at):
                early += popcount(low ^ load64(at - 16)) + popcount(high ^ load64(at - 8))
                level += popcount(low ^ load64(at)) + popcount(high ^ load64(at + 8))
                late += popcount(low ^ load64(at + 16)) + popcount(high ^ load64(at + 24))
                frames += 1
        bits = max(frames, 1) * DETAIL_BANDS
        scores[n] = (frames * DETAIL_BANDS - 2 * min(early, level, late)) / bits**0.5
    return scores


@compiled
def unpack(track: Words, start: int, stop: int) -> Floats:
    return _unpack(track, start, stop)


@inner
def _unpack(track: Words, start: int, stop: int) -> Floats:
    """Track frames as unit vectors; zeros in silence and past either end."""
    frames = np.zeros((stop - start, DETAIL_BANDS), np.float32)
    octets = track.view(np.uint8)
    for t in range(max(start, 0), min(stop, len(track))):
        if track[t, 0] | track[t, 1]:
            for octet in range(DETAIL_BANDS // 8):
                row, values = frames[t - start, 8 * octet :], _OCTET_VALUES[octets[t, octet]]
                for bit in range(8):
                    row[bit] = values[bit]
    return frames


@compiled
def band(query: Floats, track: Words, places: Doubles, reach: int) -> Floats:
    """Cosines of each query frame with the track frames within `reach` of its place.

    Column `reach` is the frame at the place's floor, and there is one more column on the right.
    """
    first = int(np.floor(places[0])) - reach
    frames = _unpack(track, first, int(np.floor(places[-1])) + reach + 2)
    cosines = np.empty((len(query), 2 * reach + 2), np.float32)
    for q in range(len(query)):
        left = int(np.floor(places[q])) - reach - first
        for column in range(2 * reach + 2):
            one, other = query[q], frames[left + column]
            total = np.float32(0)
            for index in range(DETAIL_BANDS):
                total += one[index] * other[index]
            cosines[q, column] = total
    return cosines


@inner
def _between(cosines: Floats, q: int, column: float) -> float:
    """The cosine at a fractional column, allowing for the shorter norm of a blend of frames."""
    left = int(column)
    share = column - left
    blend = (1 - share) * cosines[q, left] + share * cosines[q, left + 1]
    return float(blend * (1 + 1.3 * (1 - NEIGHBOUR_COSINE) * share * (1 - share)))


@compiled
def along(cosines: Floats, columns: Doubles) -> Doubles:
    """The cosine of each query frame at its own fractional column."""
    curve = np.empty(len(columns))
    for q in range(len(columns)):
        curve[q] = _between(cosines, q, columns[q])
    return curve


@compiled
def best_line(
    cosines: Floats, columns: Doubles, costs: Doubles, pivot: int, tilts: Doubles, shifts: Doubles
) -> tuple[float, float, int, int]:
    """The tilt and shift of `columns` with the best run of cosine less cost through `pivot`.

    Returns them, and the run's start and stop.
    """
    best, found = -1.0, (0.0, 0.0, pivot, pivot)
    for tilt in tilts:
        for shift in shifts:
            total = before = after = 0.0
            start = stop = pivot
            for q in range(pivot - 1, -1, -1):
                total += _between(cosines, q, columns[q] + shift + tilt * (q - pivot)) - costs[q]
                if total > before:
                    before, start = total, q
            total = 0.0
            for q in range(pivot, len(columns)):
                total += _between(cosines, q, columns[q] + shift + tilt * (q - pivot)) - costs[q]
                if total > after:
                    after, stop = total, q + 1
            if before + after > best:
                best, found = before + after, (tilt, shift, start, stop)
    return found


@compiled
def best_path(
    cosines: Floats,
    columns: Doubles,
    costs: Doubles,
    reach: int,
    slip_cost: float,
    jump_cost: float,
) -> float:
    """The best run of cosine less cost, on a path that pays to slip a quarter frame or to jump."""
    states = 8 * reach - 1
    before, now = np.zeros(states + 2), np.zeros(states + 2)
    best = leader = 0.0
    for q in range(len(columns)):
        jumped, leader = leader - jump_cost, 0.0
        for state in range(1, states + 1):
            slipped = max(before[state - 1], before[state + 1]) - slip_cost
            cosine = _between(cosines, q, columns[q] + state / 4 - reach)
            now[state] = max(max(before[state], slipped, jumped) + cosine - costs[q], 0.0)
            leader = max(leader, now[state])
        best = max(best, leader)
        before, now = now, before
    return best


@compiled
def runs(gains: Doubles, min_gain: float, max_loss: float) -> list[tuple[int, int]]:
    """Start and stop of each run that gains enough. A run ends once it has lost `max_loss`."""
    found = []
    start = stop = q = 0
    total = peak = 0.0
    while q <= len(gains):
        total = total + gains[q] if q < len(gains) else -1.0
        q += 1
        if total > peak:
            peak, stop = total, q
        elif total <= 0 or total < peak - max_loss:
            if peak >= min_gain:
                found.append((start, stop))
                q = stop + 1
            total, peak, start = 0.0, 0.0, q
    return found


@compiled
def diagonal_sums(matrix: Floats) -> Doubles:
    """The sum of each diagonal that spans every column, by its first row."""
    sums = np.zeros(matrix.shape[0] - matrix.shape[1] + 1)
    for row in range(len(sums)):
        for column in range(matrix.shape[1]):
            sums[row] += matrix[row + column, column]
    return sums
