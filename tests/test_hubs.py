import numpy as np
import pytest

from shingle.reranking.hubs import compare_methods, hub_report, knn_accuracy, triangle_violations

PLACES = np.array([0.0, 1, 3, 7])
LINE = np.abs(PLACES[:, None] - PLACES)


def test_report_of_four_points_on_a_line():
    report = hub_report(LINE, "aabb", n=1)
    assert report.worst_hubs == ((1, 2), (0, 1), (2, 1), (3, 0))
    assert report.highest_occurrence == 2
    assert report.never_similar == (3,)
    assert report.occurrence_deviation == pytest.approx(0.5**0.5)
    assert report.knn_accuracy == {1: 0.75}


def test_a_tied_vote_goes_to_the_nearer_track():
    assert knn_accuracy(LINE, "aabb", k=2) == 0.75
    assert knn_accuracy(LINE, "aabb", k=3) == 0


def test_triangle_violations_count_triples():
    assert triangle_violations(LINE) == 0
    stretched = 1 - np.eye(4)
    stretched[0, 1] = stretched[1, 0] = 3
    assert triangle_violations(stretched) == pytest.approx(0.5, abs=0.02)


def test_every_method_halves_the_worst_hub_of_a_wide_cloud():
    points = np.random.default_rng(0).standard_normal((200, 60))
    distances = np.square(points[:, None] - points).sum(axis=-1)
    reports = compare_methods(distances, [0] * 200)
    before = reports.pop("none")
    assert len(reports) == 3
    for after in reports.values():
        assert after.highest_occurrence <= before.highest_occurrence / 2
        assert len(after.never_similar) <= len(before.never_similar)


def test_one_track_has_no_report():
    with pytest.raises(ValueError, match="at least 2"):
        hub_report(np.zeros((1, 1)), "a")
