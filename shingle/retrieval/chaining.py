"""The compiled core of the shortlist: chains of hits that advance together in query and track."""

import numpy as np

from shingle.arrays import Doubles, Ints
from shingle_index.compiling import compiled

REACH_PROFILES = 100  # the longest link
SLACK_PROFILES = 5.0  # a link may miss the tempo of its hits by this much,
DRIFT = 0.06  # and by this share of its length
TEMPO_RATIO = 1.25  # the hits of a link come from one of the query's tempos, or from neighbours
OVERLAP_PROFILES = 20  # a hit nearer than this to the last says much the same, and counts in part
TRIED_LINKS = 128  # a loop matches itself everywhere, so a sample of its links will do


@compiled
def chain_votes(
    group: Ints, position: Ints, query_position: Ints, tempo: Doubles, vote: Doubles
) -> Doubles:
    """For each hit, the votes of the best chain that ends on it, within its group.

    The hits are sorted by group, and then by their position in the track.
    """
    totals = np.zeros(len(vote))
    first = 0
    for hit in range(len(vote)):
        while group[first] != group[hit] or position[hit] - position[first] > REACH_PROFILES:
            first += 1
        best = vote[hit]
        for last in range(first, hit, 1 + (hit - first) // TRIED_LINKS):
            length = position[hit] - position[last]
            expected = (query_position[hit] - query_position[last]) * (tempo[hit] + tempo[last]) / 2
            is_steady = max(tempo[hit], tempo[last]) < TEMPO_RATIO * min(tempo[hit], tempo[last])
            if is_steady and abs(expected - length) <= SLACK_PROFILES + DRIFT * length:
                best = max(best, totals[last] + vote[hit] * min(length / OVERLAP_PROFILES, 1.0))
        totals[hit] = best
    return totals
