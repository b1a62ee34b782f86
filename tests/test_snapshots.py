import gc
import shutil
import weakref

from shingle import Catalogue, Label, Samples
from tests.asking import RATE, audio


def test_what_queries_cached_is_freed_at_a_change_with_no_collection(six_tracks, tmp_path):
    catalogue = Catalogue(shutil.copytree(six_tracks, tmp_path / "catalogue"))
    clip = Samples(audio("low-tide", 0, 20), RATE)
    gc.disable()
    try:
        (first, *_) = catalogue.query(clip, mode="cover", nearest=2).matches
        with catalogue._searcher.searching() as snapshot:
            assert snapshot.covers.section.cache_info().currsize
            cached = snapshot, snapshot.covers, snapshot.covers.references, snapshot.records
        alive = list(map(weakref.ref, cached))
        del snapshot, cached
        catalogue.label(Label(first.track, "T-1"))
        assert catalogue.query(clip, mode="copy").matches[0].id == "T-1"
        assert [reference() for reference in alive] == [None] * 4
    finally:
        gc.enable()
