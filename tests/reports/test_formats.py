import csv
import json
import re
from io import BytesIO, StringIO, TextIOWrapper
from typing import get_args

import pytest
from jsonschema import Draft202012Validator, ValidationError

from shingle import Result, Segment
from shingle.reports import words
from shingle.reports.formats import TextFormat, result_schema, write_table
from tests.reports.made import match, part, result, written


def test_table_gives_verdict_bar_and_times(answers):
    text = written("table", [answers["altered-copy"]])
    assert "copy of The Slate Roofs – Harbour Lights, 6% faster, 1 semitone up" in text
    assert re.search(r"0:00 █{45,}·* 0:12", text)
    assert "0:00-0:12 is 0:21-0:34 of the track" in text


def test_table_fits_80_columns_but_for_paths(answers):
    lines = written("table", answers.values()).splitlines()
    assert max(len(line) for line in lines if "/" not in line) <= 80


def test_no_match_says_how_much_was_searched(answers):
    assert "no match in the 0:30 of audio searched" in written("table", [answers["stranger"]])


def test_colour_is_for_terminals_that_want_it(answers, monkeypatch):
    red = re.compile(r"\x1b\[(1;)?31m")
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    assert "\x1b" not in written("table", [answers["altered-copy"]])
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert red.search(written("table", [answers["altered-copy"]]))
    monkeypatch.setenv("NO_COLOR", "1")
    assert not red.search(written("table", [answers["altered-copy"]]))


def test_bar_is_ascii_where_the_stream_is():
    stream = TextIOWrapper(BytesIO(), "ascii", write_through=True)
    write_table([result(match("a", part(0, 600)))], stream)
    assert b"#" * 45 in stream.buffer.getvalue()


def test_csv_has_a_row_a_segment_and_keeps_the_rest(answers):
    results = [answers["splice"], answers["stranger"], Result("x.mp3", error="no such file")]
    *found, stranger, broken = csv.DictReader(StringIO(written("csv", results)))
    assert [(row["track"], float(row["track_start"])) for row in found] == [
        (each.track, s.track_start) for each in results[0].matches for s in each.segments
    ]
    assert (stranger["query"], stranger["track"]) == (results[1].query, "")
    assert broken["error"] == "no such file"


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " =", "\t=", "\r="])
def test_csv_starts_no_cell_like_a_formula(start):
    (row,) = csv.DictReader(StringIO(written("csv", [Result(f"{start}SUM(A1)")])))
    assert row["query"][0] in "'\\"


def test_labels_are_in_order_of_time(answers):
    rows = [line.split("\t") for line in written("labels", [answers["splice"]]).splitlines()]
    starts = [float(start) for start, _, _ in rows]
    assert starts == sorted(starts)
    assert re.fullmatch(r"\w+ of paper-kites.mp3", rows[0][2])


def test_labels_of_a_batch_name_their_query(answers):
    text = written("labels", [answers["altered-copy"], answers["cover"]])
    assert "\taltered-copy.mp3: copy of" in text
    assert "\tcover.ogg: cover of" in text


def test_jsonl_follows_its_schema(shelf, answers, awkward):
    Draft202012Validator.check_schema(result_schema())
    validator = Draft202012Validator(result_schema())
    near = shelf.query(answers["stranger"].query, nearest=3)
    assert near.matches
    for line in written("jsonl", [*answers.values(), *awkward, near]).splitlines():
        validator.validate(json.loads(line))
    with pytest.raises(ValidationError, match="not valid"):
        validator.validate({"query": "a", "seconds": 1, "matches": [{"track": "b"}]})


@pytest.mark.parametrize("name", [name for name in get_args(TextFormat) if "html" not in name])
def test_no_format_passes_on_a_control_character(name, awkward):
    text = written(name, awkward)
    assert "<img src=x>{{7*7}}[red]" in text
    assert not re.search("[\x1b\x9b\u202e\r]|\n\tend", text)


def test_awkward_text_keeps_to_its_cell(awkward):
    rows = list(csv.DictReader(StringIO(written("csv", awkward))))
    assert len(rows) == 2
    assert all(rows[0][name].startswith("'=") for name in ("query", "title", "artist", "id"))
    assert rows[1]["error"].startswith("'=")
    assert [line.count("\t") for line in written("labels", awkward).splitlines()] == [2]
    assert json.loads(written("jsonl", awkward[:1]))["query"] == awkward[0].query


@pytest.mark.parametrize(
    ("tempo", "pitch", "expected"),
    [
        (1.002, 0.12, []),
        (0.9, -2.5, ["10% slower", "2.5 semitones down"]),
        (-2, 0, ["reversed", "100% faster"]),
    ],
)
def test_alterations(tempo, pitch, expected):
    assert words.alterations(Segment(0, 1, 0, 1, tempo, pitch)) == expected


def test_every_alteration_is_named_but_not_every_wobble():
    twice = match("a", part(0, 14), part(14, 25, 14, 1.19), part(40, 44, 0, 1.2, 0.1))
    expected = "copy of a.ogg, in parts: same tempo and pitch; 19% faster\n"
    assert expected in written("table", [result(twice)])


def test_a_loop_is_named_and_an_edit_is_none():
    looped = match("a", *(part(5 * n, 5 * n + 5, 12) for n in range(8)))
    edited = match("a", part(0, 10), part(10, 20, 9))
    assert "0:00-0:40 is 0:12-0:17 of the track, looped" in written("table", [result(looped)])
    assert "looped" not in written("table", [result(edited)])


def test_paths_are_cut_to_what_tells_them_apart():
    paths = ["/m/x/cd1/01.mp3", "/m/y/cd1/01.mp3", "/m/y/cd2/01.mp3", "/m/b.mp3", "c", "d/c"]
    short = [path.replace("\\", "/") for path in words.short_paths(paths).values()]
    assert short == ["x/cd1/01.mp3", "y/cd1/01.mp3", "cd2/01.mp3", "b.mp3", "c", "d/c"]


@pytest.mark.parametrize(
    ("chance", "expected"),
    [(0, "under 1 in a million"), (2.7e-4, "about 1 in 4,000"), (1, "high")],
)
def test_odds_claim_no_false_precision(chance, expected):
    assert words.odds(chance) == expected
