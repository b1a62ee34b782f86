"""The compiled loops of alignment.

A track is its sign words (frames × 2). A query is its detail frames at every tick, at unit norm or
shorter where it is still. A *band* holds cosines: a row for each track frame, and a column for each
tick around the one where that frame is expected.
"""

import numpy as np

from shingle.arrays import Doubles, Floats, Ints, Words
from shingle.shingler.details import DETAIL_BANDS
from shingle_index.compiling import compiled, load64, popcount, prefetch

SCREEN_FRAMES = 22  # either side of a candidate
SCREEN_PHASES = 2
SCREENED_AHEAD = 4  # candidates whose frames are on their way to the cache
FRAME_BYTES = DETAIL_BANDS // 8
NOWHERE = -1
_OCTET_VALUES = np.float32(DETAIL_BANDS**-0.5) * np.where(
    np.arange(256)[:, None] >> np.arange(8) & 1, np.float32(1), np.float32(-1)
)


@compiled
def screen(
    query: Ints, tracks: Ints, view: Ints, query_frame: Ints, track_frame: Ints, tempo: Doubles
) -> Doubles:
    """For each candidate, by how many deviations its signs agree more often than chance.

    `query` is views × half frames × 2 words. A row of `tracks` is the address and the size of a
    candidate's track. The best of five offsets counts, since candidates are coarse.
    """
    scores = np.empty(len(view))
    one, two = np.uint64(1), np.uint64(2)
    for n in range(len(view)):
        ahead = min(n + SCREENED_AHEAD, len(view) - 1)
        middle = tracks[ahead, 0] + FRAME_BYTES * track_frame[ahead]
        for step in range(-SCREEN_FRAMES, SCREEN_FRAMES + 3, 4):
            prefetch(middle + FRAME_BYTES * step)
        signs, centre, pace = query[np.uint64(view[n])], track_frame[n], SCREEN_PHASES / tempo[n]
        a = b = c = d = e = frames = 0
        last = min(centre + SCREEN_FRAMES, tracks[n, 1] // FRAME_BYTES - 1)
        for t in range(max(centre - SCREEN_FRAMES, 0), last + 1):
            half = int(SCREEN_PHASES * query_frame[n] + (t - centre) * pace + 0.5)
            low = load64(tracks[n, 0] + FRAME_BYTES * t)
            if 2 <= half < len(signs) - 2 and low and signs[np.uint64(half), 0]:
                high, at = load64(tracks[n, 0] + FRAME_BYTES * t + 8), np.uint64(half)
                a += popcount(low ^ signs[at - two, 0]) + popcount(high ^ signs[at - two, 1])
                b += popcount(low ^ signs[at - one, 0]) + popcount(high ^ signs[at - one, 1])
                c += popcount(low ^ signs[at, 0]) + popcount(high ^ signs[at, 1])
                d += popcount(low ^ signs[at + one, 0]) + popcount(high ^ signs[at + one, 1])
                e += popcount(low ^ signs[at + two, 0]) + popcount(high ^ signs[at + two, 1])
                frames += 1
        bits = frames * DETAIL_BANDS
        scores[n] = (bits - 2 * min(a, b, c, d, e)) / max(bits, 1) ** 0.5
    return scores


@compiled
def unpack(track: Words, start: int, stop: int) -> Floats:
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
def gains(query: Floats, costs: Floats, theirs: Floats, ticks: Doubles, reach: int) -> Floats:
    """The band within `reach` of each row's tick, less each tick's cost. −1 outside the query."""
    band = np.full((len(theirs), 2 * reach + 1), np.float32(-1))
    for row in range(len(theirs)):
        first, other = int(np.floor(ticks[row] + 0.5)) - reach, theirs[row]
        for tick in range(max(first, 0), min(first + 2 * reach + 1, len(query))):
            one, total = query[np.uint64(tick)], np.float32(0)
            for index in range(DETAIL_BANDS):
                total += one[index] * other[index]
            band[row, np.uint64(tick - first)] = total - costs[np.uint64(tick)]
    return band


@compiled
def best_line(band: Floats, pivot: int, tilts: Doubles, shifts: int) -> tuple[float, int, int, int]:
    """The straight run through the pivot's row that gains most: its tilt, shift, start and stop.

    A tilt is in columns a row. Of two that gain about the same, the earlier in `tilts` wins.
    """
    best, found = -1.0, (0.0, 0, pivot, pivot)
    width = 2 * shifts + 1
    totals, peaks = np.empty(width, np.float32), np.empty((2, width), np.float32)
    ends = np.empty((2, width), np.int32)
    for tilt in tilts:
        for side in range(2):
            for shift in range(width):
                totals[shift], peaks[side, shift], ends[side, shift] = 0, 0, pivot
            for step in range(len(band) - pivot if side else pivot):
                row = pivot + step if side else pivot - 1 - step
                left = np.uint64(band.shape[1] // 2 - shifts + tilt * (row - pivot) + 0.5)
                for shift in range(np.uint64(width)):
                    totals[shift] += band[np.uint64(row), left + shift]
                    is_peak = totals[shift] > peaks[side, shift]
                    ends[side, shift] = row + side if is_peak else ends[side, shift]
                    peaks[side, shift] = max(totals[shift], peaks[side, shift])
        top = 0
        for at in range(width):
            top = at if peaks[0, at] + peaks[1, at] > peaks[0, top] + peaks[1, top] else top
        gain = float(peaks[0, top] + peaks[1, top])
        if gain > 1.02 * best:
            best, found = gain, (tilt, top - shifts, ends[0, top] + 0, ends[1, top] + 0)
    return found


@compiled
def best_path(band: Floats, slip_cost: float, entry_cost: float) -> Ints:
    """For each row, the column of the path that gains most, or `NOWHERE`.

    The path pays to slip into the next column, and to come in from nowhere, as after a jump.
    """
    rows, columns = band.shape
    totals = np.full((rows + 1, columns + 2), np.float32(-1e30))
    outside = np.zeros(rows + 1, np.float32)  # the best total of a path that is nowhere in a row
    slip, one, two = np.float32(slip_cost), np.uint64(1), np.uint64(2)
    leader = np.float32(0)
    for row in range(rows):
        before, now, entered = totals[row], totals[row + 1], outside[row] - np.float32(entry_cost)
        outside[row + 1] = leader
        for at in range(np.uint64(columns)):
            slipped = max(before[at], before[at + two]) - slip
            now[at + one] = max(max(before[at + one], slipped), entered) + band[row, at]
        for at in range(np.uint64(columns)):
            leader = max(leader, now[at + one])

    path, column, came = np.empty(rows, np.int64), NOWHERE, NOWHERE
    for row in range(rows, 0, -1):
        if came == NOWHERE:  # so a row of nowhere lies before every entry, and marks each jump
            best = outside[row]
            for at in range(columns):
                if totals[row, at + 1] > best:
                    best, column = totals[row, at + 1], at
        path[row - 1] = came = column
        if came != NOWHERE:
            best, column = outside[row - 1] - np.float32(entry_cost), NOWHERE
            for at in range(came - 1, came + 2):
                total = totals[row - 1, at + 1] - slip * np.float32(at != came)
                if total > best:
                    best, column = total, at
    return path


@compiled
def diagonal_sums(matrix: Floats, rows: Ints) -> Floats:
    """For each start, the sum over the columns of the row that lies `rows[column]` further on."""
    sums = np.zeros(max(matrix.shape[0] - rows[-1], 0), np.float32)
    for start in range(len(sums)):
        for column in range(len(rows)):
            sums[start] += matrix[start + rows[column], column]
    return sums
