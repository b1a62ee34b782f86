import csv
import json
import shutil
import subprocess

import pytest

from shingle import Catalogue, CatalogueError, Label, Samples
from shingle.search.scan import journal
from tests.conftest import COMMAND, FIXTURES
from tests.upkeep.helpers import audio_of, obey_permissions

SUSPECTS = ("altered-copy.mp3", "remix.ogg", "cover.ogg", "stranger.ogg")
TRACKS = ("harbour-lights.ogg", "last-tram-home.opus", "winter-orchard.ogg")
KINDS = {
    "altered-copy harbour-lights": "copy",
    "last-tram-home remix": "remix",
    "cover winter-orchard": "cover",
}


def name_of(path):
    return path.rpartition("/")[2].partition(".")[0]


def by_names(pairs):
    found = {" ".join(sorted(map(name_of, (pair.track, pair.other)))): pair for pair in pairs}
    assert len(found) == len(pairs)
    return found


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """A catalogue's folder, with its files beside it, and its first scan."""
    root = tmp_path_factory.mktemp("scanned")
    for folder, names in (("suspects", SUSPECTS), ("catalogue", TRACKS)):
        for name in names:
            shutil.copy(FIXTURES / folder / name, root)
    catalogue = Catalogue(root / "catalogue", create=True)
    catalogue.index(root, jobs=1)
    catalogue.label(Label(root / "remix.ogg", "=R1", {"title": "<b>Mine"}))
    return root / "catalogue", catalogue.scan(jobs=1)


@pytest.fixture
def related(folder, songs):
    """Three songs, and a clip of the first that has no file."""
    catalogue = Catalogue(folder)
    catalogue.add("clip", audio_of(songs[0], 2.03, 8))
    return catalogue


def test_each_pair_is_listed_once_with_its_kind(scanned):
    pairs = by_names(scanned[1].pairs)
    assert {names: pair.kind for names, pair in pairs.items()} == KINDS
    assert [name_of(pair.sampler or "") for pair in pairs.values()] == ["", "remix", ""]
    (segment,) = pairs["altered-copy harbour-lights"].segments
    assert (segment.tempo, segment.pitch) == pytest.approx((1.06, 1), abs=0.1)


def test_without_audio_it_finds_them_from_what_is_stored(scanned, tmp_path):
    catalogue = Catalogue(tmp_path / "catalogue", create=True)
    (tmp_path / "music").symlink_to(scanned[0].parent)
    catalogue.index(*(tmp_path / "music" / name for name in (*SUSPECTS, *TRACKS)), jobs=1)
    (tmp_path / "music").unlink()
    scan = catalogue.scan(jobs=1)
    pairs = by_names(scan.pairs)
    assert pairs.keys() == KINDS.keys()
    assert pairs["altered-copy harbour-lights"].kind == "copy"
    assert pairs["cover winter-orchard"].kind == "cover"
    assert len(scan.unheard) == 7
    assert not any(pair.heard or pair.sampler for pair in scan.pairs)


def test_the_formats_come_from_the_answers_that_were_kept(shingle, scanned, tmp_path):
    folder, scan = scanned
    run = shingle("scan", "-c", folder, "--format", "jsonl")
    assert run.err == "Found 3 related pairs for 7 tracks (7 searched earlier).\n"
    lines = [json.loads(line) for line in run.out.splitlines()]
    assert [(o["track"], o["other"], o["kind"], len(o["segments"])) for o in lines] == [
        (pair.track, pair.other, pair.kind, len(pair.segments)) for pair in scan.pairs
    ]
    assert "remix.ogg  (<b>Mine, id =R1)\n" in shingle("scan", "-c", folder).out

    shingle("scan", "-c", folder, "-o", tmp_path / "scan.csv", "--min-seconds", 14)
    rows = list(csv.DictReader((tmp_path / "scan.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == 2  # the copy lasts 12 s
    assert "'=R1" in [row[column] for row in rows for column in ("track_id", "other_id")]

    shingle("scan", "-c", folder, "-o", tmp_path / "scan.html")
    page = (tmp_path / "scan.html").read_text("utf-8")
    assert page.count("<audio") >= 6
    assert "&lt;b&gt;Mine" in page
    assert "<b>Mine" not in page
    assert str(folder.parent) not in page


def test_a_copy_that_is_played_backwards_is_found(folder, songs):
    catalogue, song = Catalogue(folder), audio_of(songs[2])
    catalogue.add("backwards", Samples(song.data[::-1], song.rate_hz))
    (pair,) = catalogue.scan(jobs=1).pairs
    assert (pair.kind, round(pair.segments[0].tempo, 1)) == ("copy", -1)


def test_an_interrupted_scan_resumes(related):
    def interrupt(done, _total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        related.scan(jobs=1, progress=interrupt)
    scan = related.scan(new=True, jobs=1)
    assert (scan.scanned, scan.searched, list(by_names(scan.pairs))) == (4, 1, ["100 clip"])


def test_only_what_was_added_is_searched_and_new(related, songs):
    related.scan(jobs=1)
    related.add("later", audio_of(songs[1], 1, 8))
    scan = related.scan(new=True, jobs=1)
    assert (scan.searched, list(by_names(scan.pairs))) == (1, ["101 later"])
    assert related.scan(new=True).pairs == ()
    related.remove("clip")
    scan = related.scan()
    assert (scan.searched, list(by_names(scan.pairs))) == (0, ["101 later"])
    assert related.scan(restart=True, jobs=1).searched == 4


def test_false_alarms_are_counted_over_the_whole_scan(scanned):
    folder, scan = scanned
    pair = by_names(scan.pairs)["cover winter-orchard"]
    matches = Catalogue(folder).query(pair.track).matches
    (chance,) = (match.false_alarm_chance for match in matches if match.track == pair.other)
    assert 0 < 3 * chance < pair.false_alarm_chance < 15 * chance  # there are 7 tracks


def test_identical_files_are_copies_and_links_are_not(folder, songs, tmp_path):
    shutil.copy(songs[0], tmp_path / "again.wav")
    (tmp_path / "link.wav").symlink_to(songs[1])
    catalogue = Catalogue(folder)
    catalogue.index(tmp_path / "again.wav", tmp_path / "link.wav", jobs=1)
    pairs = by_names(catalogue.scan(mode="cover", jobs=1).pairs)
    assert {names: pair.kind for names, pair in pairs.items()} == {"100 again": "copy"}


def test_a_user_who_may_only_read_can_scan(scanned, tmp_path):
    folder = shutil.copytree(scanned[0], tmp_path / "catalogue")
    for path in [*folder.iterdir(), folder]:
        path.chmod(0o555)
    command = [*COMMAND, "scan", "-c", folder]
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=obey_permissions)
    assert (run.returncode, run.stderr.count("read-only")) == (0, 1)
    assert "3 related pairs for 7 tracks (7 searched earlier)" in run.stderr


def test_a_damaged_journal_is_named_with_its_cure(folder):
    (folder / journal.FILE_NAME).write_text("not a database, but long enough to be read as one")
    with pytest.raises(CatalogueError, match=r"scan\.sqlite: .* may be deleted"):
        Catalogue(folder).scan()


def test_an_empty_catalogue_has_no_pairs(tmp_path):
    assert Catalogue(tmp_path, create=True).scan().pairs == ()
