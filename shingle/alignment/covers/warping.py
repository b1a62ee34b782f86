"""The compiled core of cover alignment: Smith-Waterman around one steady tempo."""

import numpy as np

from shingle.arrays import Floats
from shingle_index.compiling import compiled


@compiled
def best_path(
    similarity: Floats, tempo: float, step_cost: float, warp_cost: float, jump_cost: float
) -> tuple[float, int, int]:
    """The best path's score, and the row and column where it ends.

    Rows are resampled by `tempo`, so that the diagonal is free. A path may skip a row or a column
    for `warp_cost`, and go on from any column for `jump_cost`.
    """
    rows, columns = similarity.shape
    step, warp = np.float32(step_cost), np.float32(warp_cost)
    scores = np.zeros((3, columns + 2), np.float32)
    best, end_row, end_column = np.float32(0), 0, 0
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
        top = np.int32(top_bits).view(np.float32)
        if top > best:
            best, end_row, end_column = top, round(index / tempo), 0
            while scores[new, end_column + 2] != best:
                end_column += 1
        older, old, new = old, new, older
    return float(best), end_row, end_column
