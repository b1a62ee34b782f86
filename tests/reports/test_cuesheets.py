import subprocess
from fractions import Fraction

import av
import pytest

from shingle.reports.formats import as_bytes
from shingle.reports.passages import passages, uses
from shingle.reports.timecodes import Timecode
from tests.reports.made import match, part, result, rows, written


def spans(runs):
    return [(run.start, run.end) for run in runs]


@pytest.mark.parametrize(
    ("segments", "as_passages", "as_uses"),
    [
        ([part(0, 10), part(10, 20, 10.3)], [(0, 20)], [(0, 20)]),
        ([part(0, 10), part(10, 20, 50)], [(0, 10), (10, 20)], [(0, 20)]),
        ([part(0, 14), part(14, 25, 14, 1.19)], [(0, 14), (14, 25)], [(0, 25)]),
        ([part(n, n + 2, 7) for n in (0, 2, 4)], [(0, 6)], [(0, 6)]),
        ([part(0, 10), part(17, 30, 17)], [(0, 10), (17, 30)], [(0, 30)]),
        ([part(0, 10), part(17, 30, 0)], [(0, 10), (17, 30)], [(0, 10), (17, 30)]),
        ([part(0, 10), part(40, 50, 40)], [(0, 10), (40, 50)], [(0, 10), (40, 50)]),
        ([part(0, 5, 30, -1), part(5, 9, 25, -1)], [(0, 9)], [(0, 9)]),
        ([part(0, 5, 0, 0.8, kind="cover"), part(5, 9, 4, 1.2, kind="cover")], [(0, 9)], [(0, 9)]),
        ([part(0, 5, kind="cover"), part(45, 50, kind="cover")], [(0, 5), (45, 50)], [(0, 50)]),
        ([part(0, 5, kind="cover"), part(5, 9, 5)], [(0, 5), (5, 9)], [(0, 5), (5, 9)]),
        (
            [part(0, 5, stream=1), part(2, 6, stream=2), part(5, 9, 5, stream=1)],
            [(0, 9), (2, 6)],
            [(0, 9)],
        ),
    ],
    ids=[
        "dropout", "edit", "faster", "loop", "drowned", "again", "much later", "reversed",
        "rubato", "solo", "cover then copy", "streams",
    ],
)  # fmt: skip
def test_segments_are_grouped_as_they_are_heard(segments, as_passages, as_uses):
    assert spans(passages(segments)) == as_passages
    assert spans(uses(result(match("a", *segments)))) == as_uses


def test_another_track_in_the_gap_ends_a_use():
    interrupted = match("a", part(0, 10), part(17, 30, 17))
    assert spans(uses(result(interrupted, match("b", part(10, 17))))) == [
        (0, 10),
        (10, 17),
        (17, 30),
    ]


def test_a_track_that_samples_the_file_is_no_cue_and_no_original():
    sampled = [result(match("a", part(0, 10, kind="remix"), samples_query=True))]
    assert rows(written("cuesheet", sampled)) == []
    assert rows(written("csv", sampled), "samples_query") == [("yes",)]
    assert "samples this file" in written("cuesheet-html", sampled)
    for name in ("table", "labels", "tracklist"):
        assert "sampled by a.ogg" in written(name, sampled)
        assert "remix" not in written(name, sampled)


def test_rows_are_in_time_order_with_totals_for_each_file_and_the_batch():
    theme, sting = match("theme", part(0, 10), part(100, 130.5)), match("sting", part(50, 54))
    batch = [result(sting, theme), result(match("theme", part(5, 65)), query="next.wav")]
    columns = "query", "title", "in", "out", "duration", "track_total", "batch_total"
    assert [
        " ".join(row).replace("00:0", "") for row in rows(written("cuesheet", batch), *columns)
    ] == [
        "show.wav theme 0:00.000 0:10.000 0:10.000 0:40.500 1:40.500",
        "show.wav sting 0:50.000 0:54.000 0:04.000 0:04.000 0:04.000",
        "show.wav theme 1:40.000 2:10.500 0:30.500 0:40.500 1:40.500",
        "next.wav theme 0:05.000 1:05.000 1:00.000 1:00.000 1:40.500",
    ]
    page = written("cuesheet-html", batch)
    assert "00:01:40.500" in page
    assert "/music" not in page


def test_what_plays_on_two_sound_tracks_is_one_use():
    both = match("a", part(0, 10, stream=1), part(2, 12, stream=2))
    assert rows(written("cuesheet", [result(both)]), "stream", "track_total") == [
        ("1 2", "00:00:12.000")
    ]


@pytest.mark.parametrize("name", ["csv", "cuesheet"])
def test_labels_come_before_tags_and_each_has_a_column(name):
    tags = {"title": "track 1", "composer": "Tag", "publisher": "House"}
    metadata = {"Composer": "Label", "title": "Theme", "kind": "library", "share": "50%"}
    batch = [
        result(match("a", part(0, 9), tags=tags, metadata=metadata, id="A1")),
        result(match("b", part(0, 9), metadata={"society": "PRS"})),
    ]
    columns = "title", "composer", "publisher", "id", "kind", "label:kind", "share", "society"
    first, second = rows(written(name, batch), *columns)
    assert first == ("Theme", "Label", "House", "A1", "copy", "library", "50%", "")
    assert second[-2:] == ("", "PRS")


@pytest.mark.parametrize(
    ("start", "fps", "seconds", "expected"),
    [
        ("00:00:00", None, 3661.5, "01:01:01.500"),
        ("10:00:00.25", None, 1, "10:00:01.250"),
        ("10:00:00:00", None, 1, "10:00:01.000"),
        ("10:00:00:20", "25", 1.4, "10:00:02:05"),
        ("23:59:59:00", "25", 2, "00:00:01:00"),
        ("01:00:00:00", "23.98", 3603.6, "02:00:00:00"),
        ("00:00:00:00", "29.97", 3600, "00:59:56:12"),
        ("00:00:00;00", "29.97", 3600, "01:00:00;00"),
        ("00:00:59;29", "30000/1001", 0.03, "00:01:00;02"),
        ("00:09:59;29", "29.97", 0.03, "00:10:00;00"),
        ("00:00:59;59", "59.94", 0.02, "00:01:00;04"),
    ],
)
def test_timecodes(start, fps, seconds, expected):
    assert Timecode(start, fps).at(seconds) == expected


def film(path, rate, timecode):
    source = "-f", "lavfi", "-i", f"color=s=16x16:r={rate}:d=0.2[out0];sine=d=0.2[out1]"
    subprocess.run(["ffmpeg", "-v", "error", *source, "-timecode", timecode, path], check=True)
    return path


def test_a_video_of_an_odd_rate_keeps_its_start(tmp_path):
    assert Timecode.of(film(tmp_path / "a.mov", 29.83, "10:00:00:00")).at(1) == "10:00:01.000"


def test_drop_frame_agrees_with_ffmpeg(tmp_path):
    """A MOV file stores its start as a count of frames."""
    timecode, rate = Timecode("00:00:00;00", "29.97"), Fraction(30_000, 1001)
    for frame in (1799, 1800, 17_981, 17_982, 1_234_567):
        label = timecode.at(frame / rate)
        video = film(tmp_path / f"{frame}.mov", rate, label)
        with av.open(video) as container:
            assert int.from_bytes(bytes(next(container.demux(data=0)))) == frame
        assert Timecode.of(video).at(0) == label


@pytest.mark.parametrize(
    ("start", "fps", "why"),
    [
        ("10:00", None, "HH:MM:SS"),
        ("00:00:00:12", None, "needs a frame rate"),
        ("00:00:00:25", "25", "no timecode"),
        ("00:01:00;01", "29.97", "no timecode"),
        ("00:00:00;00", "25", "only 29.97"),
        ("00:00:00", "0", "frame rate"),
        ("00:00:00", "12.5", "frame rate"),
        ("00:00:00", "25/0", "frame rate"),
    ],
)
def test_wrong_timecodes_are_explained(start, fps, why):
    with pytest.raises(ValueError, match=why):
        Timecode(start, fps)


def test_a_batch_of_mixed_rates_is_totalled_in_seconds():
    batch = [result(match("a", part(0, 10)), query=name) for name in ("pal", "film")]
    timecodes = {"pal": Timecode(fps="25"), "film": Timecode(fps="24")}
    text = as_bytes("cuesheet", batch, timecodes).decode("utf-8-sig")
    assert rows(text, "duration", "batch_total") == [("00:00:10:00", "00:00:20.000")] * 2
