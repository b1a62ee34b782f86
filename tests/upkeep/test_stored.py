"""A catalogue that an earlier release wrote. `python -m tools.stored_catalogue` writes it."""

import gzip

import numpy as np
import pytest

from shingle import Catalogue
from tools.stored_catalogue import LABEL, STORED, TRACKS, audio


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "data.mdb").write_bytes(gzip.decompress(STORED.read_bytes()))
    return Catalogue(tmp_path)


def test_it_opens_and_answers_whatever_numpy_would_draw(stored, monkeypatch):
    monkeypatch.delattr(np.random, "default_rng")
    assert stored.verify() == []
    (match,) = stored.query(audio(LABEL.path, start_s=20, seconds=10)).matches
    assert (match.track, match.kind, match.id) == (LABEL.path, "copy", LABEL.id)
    assert match.segments[0].track_start == pytest.approx(20, abs=0.3)


def test_todays_features_are_the_stored_ones(stored):
    """If this fails, existing catalogues no longer fit: raise `records.FORMAT`."""
    stored.add("again", audio(TRACKS[0], start_s=0, seconds=40))
    ((pair,),) = (group.pairs for group in stored.dupes())
    assert (pair.other, pair.proposed_by) == (TRACKS[0], "minhash")
    assert pair.likeness > 0.97
