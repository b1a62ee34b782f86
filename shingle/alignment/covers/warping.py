"""The compiled core of cover alignment: Smith-Waterman around one steady tempo, and in a band."""

from typing import NamedTuple

import numpy as np

from shingle.arrays import Doubles, Flags, Floats, Ints
from shingle_index.compiling import compiled


class Costs(NamedTuple):
    """In standard deviations of the similarity of two profiles."""

    step: float  # for each profile of a path
    warp: float  # for skipping a row or a column
    jump: float  # for going on from any column


def best_score(similarity: Floats, tempo: float, costs: Costs) -> float:
    """Of the best path. Rows are resampled by `tempo`, so that the diagonal is free."""
    scores = np.zeros((3, similarity.shape[1] + 2), np.float32)
    # Resampling changes the number of steps; the root makes the score the same either way round.
    return float(_fill(np.ascontiguousarray(similarity), tempo, *costs, scores) / tempo**0.5)


def best_path(similarity: Floats, tempo: float, costs: Costs) -> list[Doubles]:
    """The runs between the best path's jumps, in order. Each is steps × (row, column)."""
    rows, columns = similarity.shape
    scores = np.zeros((int(rows * tempo) + 3, columns + 2), np.float32)
    _fill(np.ascontiguousarray(similarity), tempo, *costs, scores)
    cells = _trace(scores, scores.max(axis=1), costs.warp, costs.jump)[::-1]
    runs = np.split(cells[:, :2] / [tempo, 1], np.flatnonzero(np.diff(cells[:, 2])) + 1)
    return runs if len(cells) else []


@compiled
def _fill(
    similarity: Floats,
    tempo: float,
    step_cost: float,
    warp_cost: float,
    jump_cost: float,
    scores: Floats,
) -> float:
    """The best score. `scores` has a margin of two, and its rows are reused when they run out."""
    rows, columns = similarity.shape
    step, warp, best = np.float32(step_cost), np.float32(warp_cost), np.float32(0)
    one, two = np.uint64(1), np.uint64(2)  # unsigned indices need no check for wrapping
    older, old, new = np.uint64(0), one, two
    for index in range(int((rows - 1) * tempo)):
        row = np.uint64(index / tempo)
        later = np.float32(index / tempo - row)
        earlier = np.float32(1) - later
        fresh = np.float32(max(0.0, float(best) - jump_cost))
        # Floats that are not negative sort as their bits do, and an integer maximum vectorises.
        top_bits = np.int32(0)
        for at in range(np.uint64(columns)):
            slipped = max(scores[older, at + one], scores[old, at]) - warp
            gain = earlier * similarity[row, at] + later * similarity[row + one, at] - step
            score = max(max(scores[old, at + one], slipped) + gain, fresh)
            scores[new, at + two] = score
            top_bits = np.int32(max(top_bits, np.float32(score).view(np.int32)))
        best = max(best, np.int32(top_bits).view(np.float32))
        older, old, new = old, new, np.uint64((index + 3) % len(scores))
    return float(best)


@compiled
def _trace(scores: Floats, tops: Floats, warp_cost: float, jump_cost: float) -> Ints:
    """Row, column and run of each cell on the best path, from its end."""
    leaders = np.zeros(len(tops), np.int64)  # the best row so far
    for row in range(1, len(tops)):
        leaders[row] = row if tops[row] > tops[leaders[row - 1]] else leaders[row - 1]
    cells, count, run = np.empty((len(tops), 3), np.int64), 0, 0
    row, column = leaders[-1], -1
    while row >= 2:
        if column < 0:
            column = 0
            while scores[row, column] != tops[row]:
                column += 1
        fresh = np.float32(max(0.0, float(tops[leaders[row - 1]]) - jump_cost))
        if scores[row, column] <= fresh:
            row, column, run = leaders[row - 1] if fresh else 0, -1, run + 1
            continue
        cells[count, 0], cells[count, 1], cells[count, 2] = row - 2, column - 2, run
        count += 1
        slower, faster = scores[row - 2, column - 1], scores[row - 1, column - 2]
        if scores[row - 1, column - 1] >= max(slower, faster) - warp_cost:
            row, column = row - 1, column - 1
        elif slower >= faster:
            row, column = row - 2, column - 1
        else:
            row, column = row - 1, column - 2
    return cells[:count]


@compiled
def follow_band(
    query: Floats, track: Floats, guide: Ints, reach: int, slip_cost: float
) -> tuple[Ints, Doubles]:
    """The best path within `reach` frames of a guide: its frames of the track, and their gains.

    `guide` has a frame of the track for each of the query. A product counts by how far it exceeds
    the others within reach, so that a held chord gains nothing.
    """
    width = 2 * reach + 1
    totals = np.zeros((len(guide) + 1, width), np.float32)
    moves = np.zeros((len(guide), width), np.int64)
    products = np.zeros(width, np.float32)
    for row in range(len(guide)):
        mean = 0.0
        for place in range(width):
            frame, product = min(max(guide[row] + place - reach, 0), len(track) - 1), np.float32(0)
            for dimension in range(query.shape[1]):
                product += query[row, dimension] * track[frame, dimension]
            products[place] = product
            mean += float(product) / width
        for place in range(width):
            best, origin = totals[row, place], place
            for other in (max(place - 1, 0), min(place + 1, width - 1)):
                if totals[row, other] - slip_cost > best:
                    best, origin = totals[row, other] - slip_cost, other
            totals[row + 1, place], moves[row, place] = best + products[place] - mean, origin
    end = 0
    for place in range(width):
        end = place if totals[-1, place] > totals[-1, end] else end
    frames, gains, place = np.empty(len(guide), np.int64), np.empty(len(guide)), end
    for row in range(len(guide) - 1, -1, -1):
        frames[row] = guide[row] + place - reach
        gains[row] = totals[row + 1, place] - totals[row, moves[row, place]]
        place = moves[row, place]
    return frames, gains


@compiled
def worthwhile(gains: Doubles, entry_cost: float) -> Flags:
    """The stretches that give the highest sum of gains, when each has to pay for its entry."""
    inside, outside = np.zeros(len(gains) + 1), np.zeros(len(gains) + 1)
    inside[0] = -entry_cost
    for at in range(len(gains)):
        inside[at + 1] = max(inside[at], outside[at] - entry_cost) + gains[at]
        outside[at + 1] = max(outside[at], inside[at])
    chosen, is_inside = np.zeros(len(gains), np.bool_), False
    for at in range(len(gains), 0, -1):
        is_inside = inside[at] > outside[at] - (entry_cost if is_inside else 0)
        chosen[at - 1] = is_inside
    return chosen
