import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shingle.reranking.methods import (
    interpolated_ranks,
    ndist_factors,
    occurrence_factors,
    rerank,
    rerank_pairs,
    without_self,
)

METHODS = ["ndist", "occurrence", "proximity"]
PLACES = np.array([0.0, 1, 3, 7])
LINE = np.abs(PLACES[:, None] - PLACES)


def cloud(seed, tracks):
    points = np.random.default_rng(seed).standard_normal((tracks, 20))
    return np.linalg.norm(points[:, None] - points, axis=-1)


def test_ndist_divides_by_the_product_of_both_neighbour_distances():
    assert ndist_factors(without_self(LINE), n=2).tolist() == [3, 2, 3, 6]
    assert rerank(LINE, "ndist", n=2)[0] == pytest.approx([0, 1 / 6, 3 / 9, 7 / 18])


def test_occurrence_takes_the_nth_distance_relative_to_each_reference():
    # For track 0, g is 1/2, 3/3 and 7/6; for track 3 it is 7/3, 6/2 and 4/3.
    assert occurrence_factors(without_self(LINE), LINE, n=2) == pytest.approx([1, 2 / 3, 1, 7 / 3])
    assert rerank(LINE, "occurrence", n=2)[1, 3] == pytest.approx(6 / (2 / 3 * 7 / 3))


def test_proximity_adds_the_ranks_of_both_directions():
    assert rerank(LINE, "proximity")[3].tolist() == [3 + 3, 2 + 3, 1 + 3, 0]


def test_ranks_are_interpolated_and_keep_their_order_past_both_ends():
    ranks = interpolated_ranks(np.array([[1.0, 2, 3, 7, 16]]), np.array([[8, np.inf, 2, 4]]))
    assert ranks.tolist() == [[0.5, 1, 1.5, 2.75, 6]]


def test_the_occurrence_factor_puts_a_track_in_n_neighbourhoods():
    distances = cloud(0, 70)
    to_references, among = distances[50:, :50], distances[:50, :50]
    scaled = to_references / occurrence_factors(to_references, among)[:, None]
    inside = scaled <= ndist_factors(without_self(among)) * (1 + 1e-12)
    assert (inside.sum(axis=1) == 15).all()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from(METHODS), st.integers(0, 99), st.integers(2, 40), st.floats(0.01, 100))
def test_results_are_symmetric_and_ignore_order_and_units(method, seed, tracks, scale):
    distances = cloud(seed, tracks)
    result = rerank(distances, method)
    assert np.allclose(result, result.T)
    assert np.array_equal(result > 0, distances > 0)
    order = np.ix_(*[np.random.default_rng(seed).permutation(tracks)] * 2)
    shuffled = rerank(scale * distances[order], method)
    assert np.allclose(shuffled / shuffled.max(), result[order] / result.max())


@pytest.mark.parametrize("method", METHODS)
def test_one_query_gets_its_row_of_the_whole_matrix(method):
    distances = cloud(1, 40)
    tracks, outward, among = distances[:10, :10], distances[:10, 10:], distances[10:, 10:]
    whole = rerank(tracks, method, to_references=outward, among_references=among)
    row = rerank_pairs(
        tracks[:1],
        method,
        rows_to_references=outward[:1],
        columns_to_references=outward,
        among_references=among,
    )
    assert np.allclose(row, whole[:1])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("tracks", [1, 20])
def test_lone_and_identical_tracks_stay_finite(method, tracks):
    assert np.isfinite(rerank(np.zeros((tracks, tracks)), method)).all()


def test_malformed_input_is_refused():
    with pytest.raises(ValueError, match="square"):
        rerank(LINE[:2], "ndist")
    with pytest.raises(ValueError, match="at least 1"):
        rerank(LINE, "ndist", n=0)
    with pytest.raises(ValueError, match="among references"):
        rerank(LINE, "occurrence", to_references=LINE)
    with pytest.raises(ValueError, match="do not join"):
        rerank(LINE, "ndist", to_references=LINE[:2])
