from dataclasses import replace

import numpy as np
import pytest

from shingle import Catalogue, CatalogueError, Samples, Settings
from shingle.background.model import Background
from tests.conftest import FIXTURES
from tools.fixtures import add_noise, compose, perform

RATE = 11025


@pytest.mark.parametrize(("freedom", "mean"), [(4, 0.9), (130, 2.0), (600, 1.5)])
def test_the_fit_recovers_known_parameters(freedom, mean):
    distances = mean / freedom * np.random.default_rng(0).chisquare(freedom, 200_000)
    model = Background.fit(distances, track_shingles=1)
    assert model.degrees_of_freedom == pytest.approx(freedom, rel=0.02)
    assert model.mean == pytest.approx(mean, rel=0.01)


@pytest.mark.parametrize("rate", [0.01, 0.5])
def test_x_thresh_lets_unrelated_tracks_through_at_the_stated_rate(rate):
    nearest = (2 / 100 * np.random.default_rng(0).chisquare(100, (40_000, 50))).min(axis=1)
    assert np.mean(nearest < Background(2, 100, 50).x_thresh(rate)) == pytest.approx(rate, rel=0.15)


def test_the_rate_gates_the_counts(tmp_path):
    counts = []
    for rate in (1e-30, 1e-4, 0.5):
        settings = replace(Settings(), false_positive_rate=rate)
        catalogue = Catalogue(tmp_path / str(rate), create=True, settings=settings)
        catalogue.index(FIXTURES / "catalogue/last-tram-home.opus")
        matches = catalogue.query(FIXTURES / "suspects/remix.ogg", mode="remix").matches
        counts.append(sum(match.shingles for match in matches))
    assert 0 == counts[0] < counts[1] < counts[2]


def test_calibration_stores_its_fit_and_leaves_duplicates_out(tmp_path, run_shingle):
    catalogue = Catalogue(tmp_path, create=True)
    pieces = [perform(compose(seed, seconds=30), RATE) for seed in range(40, 50)]
    for number, piece in enumerate(pieces):
        catalogue.add(str(number), Samples(piece, RATE))
    before = catalogue.calibrate()["LFCC"]
    for number, piece in enumerate(pieces[:5]):
        catalogue.add(f"{number} again", Samples(add_noise(piece, 20), RATE))
    after = catalogue.calibrate()["LFCC"]
    assert after.related_pairs >= before.related_pairs + 5
    assert after.gate.x_thresh == pytest.approx(before.gate.x_thresh, abs=0.03)
    assert after.shares[0.1] == pytest.approx(0.1, abs=0.03)
    assert catalogue.info().thresholds.lfcc == after.gate

    done = run_shingle("calibrate", "-c", tmp_path, "--false-positive-rate", "0.01")
    assert "Predicted tail" in done.stdout
    assert catalogue.info().thresholds.lfcc.x_thresh < after.gate.x_thresh - 0.1


def test_too_few_tracks_cannot_be_calibrated(six_tracks):
    with pytest.raises(CatalogueError, match="needs 10 tracks of music, and it has 6"):
        Catalogue(six_tracks).calibrate()
