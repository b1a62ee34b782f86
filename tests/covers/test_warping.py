from math import inf

import numpy as np
import pytest

from shingle.alignment.covers.warping import best_path


def marked(*cells):
    similarity = np.full((12, 12), -9, np.float32)
    similarity[tuple(np.transpose(cells))] = 3
    return similarity


def test_a_diagonal_earns_its_similarity_less_the_steps():
    assert best_path(marked((1, 4), (2, 5), (3, 6)), 1.0, 0.5, 2.0, inf) == (7.5, 3, 6)


@pytest.mark.parametrize("slipped", [(3, 7), (4, 6)])
def test_a_slip_either_way_costs_the_same(slipped):
    assert best_path(marked((1, 4), (2, 5), slipped), 1.0, 0.5, 2.0, inf) == (5.5, *slipped)


def test_a_jump_joins_passages_in_another_order():
    similarity = marked((0, 7), (1, 8), (2, 9), (5, 1), (6, 2))
    assert best_path(similarity, 1.0, 0.0, 2.0, inf)[0] == 9
    assert best_path(similarity, 1.0, 0.0, 2.0, 4.0)[0] == 11


@pytest.mark.parametrize("shape", [(0, 5), (1, 5), (5, 0), (5, 5)])
def test_nothing_alike_scores_zero(shape):
    assert best_path(np.zeros(shape, np.float32), 1.37, 0.4, 2.0, 8.0) == (0, 0, 0)
