import numpy as np

from shingle import Catalogue
from tests.conftest import FIXTURES
from tools.benchmark.extras import add_extras, band_order


def test_odd_rounds_shift_the_bands_and_even_ones_permute_semitones():
    shifted, permuted = (np.diff(band_order(number, "a")[60:160]) for number in (1, 2))
    assert set(shifted) == {1}
    assert 0.6 < np.mean(permuted == 1) < 0.9


def test_extra_tracks_fill_the_index_and_are_no_copies(tmp_path):
    paths = [str(path) for path in sorted((FIXTURES / "catalogue").iterdir())[:2]]
    catalogue = Catalogue(tmp_path / "grown", create=True)
    catalogue.index(*paths, jobs=1)
    before = catalogue.info().seconds
    for _ in range(2):
        add_extras(tmp_path / "grown", paths, range(1, 3), tmp_path / "bands", jobs=1)
    assert len(catalogue) == 6
    assert abs(catalogue.info().seconds - 3 * before) < 1
    assert [match.track for match in catalogue.query(paths[0], mode="copy").matches] == paths[:1]
