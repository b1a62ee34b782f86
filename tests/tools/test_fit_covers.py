import numpy as np
import pytest

from shingle.alignment.covers.sections import Section, align
from shingle.verdict.cover_model import predictors, strength
from tests.covers.catalogues import stored
from tests.covers.music import SETTINGS, piece, played
from tools.fit_covers import Recording, fit_calibration, fit_chance, fit_note_filter, searched


def recordings(seeds, takes=1):
    return [
        Recording(stored(played(piece(seed, 40 + 2 * seed), take=take, noise=1.5)), str(seed))
        for seed in seeds
        for take in range(takes)
    ]


def test_the_calibration_standardises_fresh_unrelated_pairs():
    rng = np.random.default_rng(0)
    calibration = fit_calibration(recordings(range(0, 50, 2)), rng, pairs=1000)
    fresh = [Section.prepare(r.heard.profiles, SETTINGS) for r in recordings(range(1, 50, 2))]
    pairs = [(a, b) for n, a in enumerate(fresh) for b in fresh[:n]]
    deviations = [calibration.deviations(strength(align(a, b)), predictors(a, b)) for a, b in pairs]
    assert np.mean(deviations) == pytest.approx(0, abs=0.3)
    assert np.std(deviations) == pytest.approx(1, abs=0.3)


def test_the_fitted_rate_is_true_of_fresh_unrelated_pairs():
    def evidence(seeds):
        rows = list(searched(recordings(seeds, takes=2), np.random.default_rng(0), strangers=99))
        return ([case for case, is_akin in rows if is_akin == side] for side in (True, False))

    model = fit_chance(*evidence(range(0, 22, 2)))
    covers, unrelated = (
        [model.log_pair_rate(e) for e in side] for side in evidence(range(1, 22, 2))
    )
    assert np.mean(np.exp(unrelated) < 0.1) == pytest.approx(0.1, abs=0.06)
    assert np.median(covers) < min(unrelated)


def test_the_note_filter_favours_the_register_that_versions_share():
    def version(take):
        bands = played(piece(0, tune=take), take=take)
        bands[:, 100:] = played(piece(take))[:, 100:]
        return stored(bands)

    frames = np.arange(900.0).repeat(2).reshape(-1, 2)
    rows = fit_note_filter([(version(take), version(take + 1), frames) for take in (1, 3, 5)])
    assert np.linalg.norm(rows[0]) > 1.5 * np.linalg.norm(rows[-1])
