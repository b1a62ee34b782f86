import shutil
import subprocess
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from shingle import Result, ShingleError
from shingle.reports.tracklists import tracklist
from tests.reports.made import match, part, result, written

SET = result(
    match("c", part(200, 297)),
    match("a", part(2, 90), tags={"title": 'Née "12" mix\\', "artist": "A\nINDEX 01 09:09:09"}),
    match("b", part(70, 100), part(130, 160, 60)),
    seconds=300,
)


def listed(found):
    return [(e.start, e.use and PurePath(e.use.match.track).stem) for e in tracklist(found)]


def test_one_changeover_in_each_crossfade_and_the_rest_is_marked():
    assert listed(SET) == [(0, "a"), (80, "b"), (160, None), (200, "c")]
    assert listed(replace(SET, seconds=330))[-1] == (297, None)
    assert listed(result()) == [(0, None)]


def test_what_lies_over_a_track_or_resembles_it_does_not_replace_it():
    others = (
        match("version", part(0, 105, kind="cover")),
        match("edit", part(10, 80)),
        match("jingle", part(230, 235)),
    )
    crowded = replace(SET, matches=others + SET.matches)
    assert listed(crowded) == listed(SET)
    assert "also from 3:50: copy of jingle.ogg" in written("tracklist", [crowded])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 200), st.integers(1, 99))))
def test_any_tracklist_runs_forwards_from_end_to_end(plays):
    by_track = {}
    for name, start, seconds in plays:
        by_track.setdefault(name, []).append(part(start, start + seconds))
    entries = tracklist(result(*(match(n, *parts) for n, parts in by_track.items()), seconds=300))
    assert (entries[0].start, entries[-1].end) == (0, 300)
    assert all(entry.start < entry.end for entry in entries)


def test_a_long_query_prints_in_time_order():
    text = written("table", [SET])
    assert "   2. 1:20 - 2:40  b.ogg\n   3. 2:40 - 3:20  (unidentified)\n" in text
    assert text.index("/music/a.ogg") < text.index("/music/b.ogg") < text.index("/music/c.ogg")


@pytest.mark.skipif(not shutil.which("shnsplit"), reason="needs shntool and cuetools")
def test_real_parsers_and_splitters_accept_the_cue_sheet(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert done.stderr == ""
        return done.stdout.splitlines()

    (tmp_path / "set.cue").write_text(written("cue", [SET]), encoding="utf-8")
    assert run("cuebreakpoints", "set.cue") == ["1:20.00", "2:40.00", "3:20.00"]
    assert run("cueprint", "-t", "%t|%p\n", "-d", "", "set.cue") == [
        "Née '12' mix|A\\nINDEX 01 09:09:09",
        "b|",
        "Unidentified|",
        "c|",
    ]
    soundfile.write(tmp_path / "show.wav", np.zeros((300 * 44_100, 2), np.int16), 44_100)
    run("shnsplit", "-q", "-f", "set.cue", "show.wav")
    pieces = sorted(tmp_path.glob("split-*.wav"))
    assert [soundfile.info(piece).duration for piece in pieces] == [80, 80, 40, 100]


def test_a_cue_sheet_finds_its_audio_from_its_own_folder(tmp_path):
    batch = [replace(SET, query=str(tmp_path / "sets" / "a.mp3")), Result("b", error="gone")]
    assert written("cue", batch).startswith('FILE "a.mp3" MP3\n')
    moved = written("cue", batch, folder=tmp_path / "sheets").replace("\\", "/")
    assert moved.startswith('FILE "../sets/a.mp3" MP3\n')
    assert moved.count("FILE") == 1


def test_a_cue_sheet_that_parsers_would_cut_short_is_refused():
    plays = [match(n, part(5 * n, 5 * n + 5)) for n in range(100)]
    assert "TRACK 99" in written("cue", [result(*plays[:99], seconds=495)])
    with pytest.raises(ShingleError, match="would have 100"):
        written("cue", [result(*plays, seconds=500)])
