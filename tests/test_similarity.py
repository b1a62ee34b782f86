import json
from pathlib import Path

import pytest

from shingle import Catalogue
from tests.conftest import FIXTURES


@pytest.mark.parametrize("rerank", ["none", "ndist", "occurrence", "proximity"])
def test_a_track_sounds_most_like_itself(six_tracks, rerank):
    track = FIXTURES / "catalogue/low-tide.opus"
    found = Catalogue(six_tracks).similar(track, count=4, rerank=rerank)
    assert len(found) == 4
    assert found[0].track == str(track)
    assert [n.reranked_distance for n in found] == sorted(n.reranked_distance for n in found)
    assert (found[1].reranked_distance == found[1].distance) == (rerank == "none")


def test_external_references_change_the_reranked_distances_alone(six_tracks, tmp_path):
    Catalogue(tmp_path, create=True).index(FIXTURES / "suspects")
    query = FIXTURES / "suspects/stranger.ogg"
    own, external = (
        sorted(Catalogue(six_tracks, references=folder).similar(query), key=lambda n: n.track)
        for folder in (None, tmp_path)
    )
    assert [n.distance for n in own] == [n.distance for n in external]
    assert own[0].reranked_distance != external[0].reranked_distance


def test_hubs_reports_every_method(six_tracks, run_shingle):
    lines = run_shingle("hubs", "-c", six_tracks, "--format", "jsonl").stdout.splitlines()
    reports = [json.loads(line) for line in lines]
    assert [report["rerank"] for report in reports] == ["none", "ndist", "occurrence", "proximity"]
    assert {report["highest_occurrence"] for report in reports} == {5}
    assert Path(reports[0]["worst_hubs"][0][0]).parent == FIXTURES / "catalogue"
