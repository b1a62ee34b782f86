"""`--output` destroys nothing."""

import os
import shutil

import pytest

from shingle import Catalogue
from shingle.cli.common import destination
from tests.upkeep.helpers import audio_of


def test_audio_inputs_and_catalogues_are_not_overwritten(shingle, songs, folder, tmp_path):
    audio, other = (shutil.copy(song, tmp_path) for song in songs[:2])
    listing, link = tmp_path / "list.txt", tmp_path / "link.txt"
    listing.write_text(f"{audio}\n")
    link.symlink_to(folder / "data.mdb")
    for target in (audio, other, listing, link, folder / "data.mdb", folder / "shards.json"):
        before = {
            path: path.read_bytes() for path in [*tmp_path.glob("*.*"), *folder.glob("[ds]*")]
        }
        run = shingle("query", "-c", folder, "-o", target, "--from-list", listing)
        assert (run.status, run.err.count("will not write")) == (1, 1)
        assert before == {p: p.read_bytes() for p in [*tmp_path.glob("*.*"), *folder.glob("[ds]*")]}


def test_an_interrupted_report_leaves_the_earlier_one(tmp_path):
    report = tmp_path / "report.txt"
    report.write_text("earlier")

    def write():
        with destination(report) as stream:
            print("half", file=stream, flush=True)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert (list(tmp_path.iterdir()), report.read_text()) == ([report], "earlier")


def test_a_report_keeps_its_link_and_its_mode(shingle, songs, folder, tmp_path):
    report, link = tmp_path / "report.txt", tmp_path / "latest.txt"
    report.touch(0o600)
    link.symlink_to(report)
    for target in (link, os.devnull):
        assert shingle("query", "-c", folder, "--mode", "copy", "-o", target, songs[0]).status == 0
    assert songs[0].name in report.read_text()
    assert (link.is_symlink(), report.stat().st_mode & 0o777) == (True, 0o600)


def test_query_many_takes_one_path_and_arrays(songs, folder):
    catalogue = Catalogue(folder)
    results = [
        *catalogue.query_many(str(songs[0]), mode="copy"),
        *catalogue.query_many([audio_of(songs[1]), songs[2]], mode="copy", jobs=1),
    ]
    assert [result.query for result in results] == [str(songs[0]), "samples", str(songs[2])]
    assert [result.matches[0].track for result in results] == list(map(str, songs[:3]))
