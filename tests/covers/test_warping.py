from math import inf

import numpy as np
import pytest

from shingle.alignment.covers.warping import Costs, best_path, best_score, follow_band, worthwhile

COSTS = Costs(step=0.5, warp=2.0, jump=inf)


def marked(*cells):
    similarity = np.full((12, 12), -9, np.float32)
    similarity[tuple(np.transpose(cells))] = 3
    return similarity


def runs(similarity, costs=COSTS):
    return [list(map(tuple, run.tolist())) for run in best_path(similarity, 1.0, costs)]


@pytest.mark.parametrize(("last", "score"), [((3, 6), 7.5), ((3, 7), 5.5), ((4, 6), 5.5)])
def test_a_path_earns_its_similarity_less_its_steps_and_slips(last, score):
    cells = [(1, 4), (2, 5), last]
    assert best_score(marked(*cells), 1.0, COSTS) == score
    assert runs(marked(*cells)) == [cells]


def test_a_jump_joins_passages_in_another_order():
    first, second = [(0, 7), (1, 8), (2, 9)], [(5, 1), (6, 2)]
    similarity, jumping = marked(*first, *second), COSTS._replace(jump=4.0)
    assert (best_score(similarity, 1.0, COSTS), runs(similarity)) == (7.5, [first])
    assert (best_score(similarity, 1.0, jumping), runs(similarity, jumping)) == (
        8.5,
        [first, second],
    )


@pytest.mark.parametrize("shape", [(0, 5), (1, 5), (5, 0), (5, 5)])
def test_nothing_alike_scores_zero(shape):
    assert best_score(np.zeros(shape, np.float32), 1.37, COSTS) == 0
    assert best_path(np.zeros(shape, np.float32), 1.37, COSTS) == []


def test_the_band_finds_a_path_beside_its_guide():
    track = np.random.default_rng(0).standard_normal((60, 40), np.float32)
    true = np.r_[12:30, 31:43]
    assert follow_band(track[true], track, np.arange(10, 40), 4, 4.0)[0].tolist() == true.tolist()


def test_a_stretch_has_to_pay_for_its_entry_and_may_bridge_a_small_loss():
    gains = np.array([2.0, -9, 3, -1, 3, -9, 4])
    assert np.flatnonzero(worthwhile(gains, 2.5)).tolist() == [2, 3, 4, 6]
