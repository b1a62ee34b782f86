"""The compiled core of cover alignment: Smith-Waterman around one steady tempo."""

import numpy as np
from numba import njit

from shingle.arrays import Floats

FAST_MATH = {"nnan", "nsz", "contract", "reassoc"}  # not "ninf": a cost may be infinite


@njit(cache=True, fastmath=FAST_MATH, error_model="numpy")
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
    # Floats that are not negative sort as their bits do, and only an integer maximum vectorises.
    bits = scores.view(np.int32)
    best_bits, best = np.int32(0), np.float32(0)
    end_row = end_column = 0
    one, two = np.uint64(1), np.uint64(2)  # unsigned indices need no check for wrapping
    for index in range(int((rows - 1) * tempo)):
        row = np.uint64(index / tempo)
        later = np.float32(index / tempo - row)
        earlier = np.float32(1) - later
        older, old, new = scores[index % 3], scores[(index + 1) % 3], scores[(index + 2) % 3]
        fresh = np.float32(max(0.0, float(best) - jump_cost))
        for at in range(np.uint64(columns)):
            before = max(old[at + one], max(older[at + one], old[at]) - warp)
            gain = earlier * similarity[row, at] + later * similarity[row + one, at] - step
            new[at + two] = max(before + gain, fresh)
        new_bits, top = bits[(index + 2) % 3], best_bits
        for at in range(np.uint64(columns + 2)):
            top = np.int32(max(top, new_bits[at]))
        if top > best_bits:
            end_row, end_column = round(index / tempo), 0
            while new_bits[end_column + 2] != top:
                end_column += 1
            best_bits, best = top, new[end_column + 2]
    return float(best), end_row, end_column
