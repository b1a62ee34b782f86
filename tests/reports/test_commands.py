import json
import os
import re
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest
from typer.testing import CliRunner

from shingle import Catalogue
from shingle.cli import application
from tests.reports.made import rows

HEAVY = {"matplotlib", "jinja2", "fastapi", "starlette", "uvicorn"}


def run(*words, status=0):
    outcome = CliRunner().invoke(application(), list(map(str, words)), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome.stdout


def loaded_by(*words):
    code = "import sys, shingle.cli as c\ntry: c.main()\nexcept SystemExit as e: assert not e.code"
    command = [sys.executable, "-c", f"{code}\nprint(*sys.modules)", *words]
    return set(subprocess.check_output(command, text=True).splitlines()[-1].split())


def test_commands_load_only_what_they_need(shelf, answers):
    folder = shelf.info().folder
    assert not loaded_by("--help") & {*HEAVY, "numba", "numpy"}
    assert not loaded_by("list", "-c", folder) & {*HEAVY, "numba"}
    assert not loaded_by("query", "-c", folder, answers["altered-copy"].query) & HEAVY


@pytest.mark.parametrize(
    ("typed", "offered"), [("shingle qu", "query"), ("shingle query --format ht", "html")]
)
def test_completion(typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    environment = os.environ | words | {"_SHINGLE_COMPLETE": "complete_bash"}
    program = Path(sys.executable).with_name("shingle")
    assert subprocess.check_output([program], env=environment, text=True).split() == [offered]


def test_csv_file_declares_its_encoding(shelf, tmp_path):
    file = tmp_path / "out.csv"
    run("query", "-c", shelf.info().folder, "née.mp3", "--format", "csv", "-o", file, status=1)
    assert file.read_bytes().startswith(b"\xef\xbb\xbfquery,")
    assert "née.mp3" in file.read_text(encoding="utf-8")


def test_compare_page_plays_both_files(answers):
    result = answers["altered-copy"]
    options = "--min-seconds", "2", "--false-alarm-rate", "0.01", "--format", "html"
    page = run("compare", result.query, result.matches[0].track, *options)
    assert "min_seconds=2.0" in page
    assert "<code>false_alarm_rate=0.01<" in page
    assert page.count("<audio") == 2
    assert "two files were compared" in page
    assert "unknown:" not in page


def test_compare_without_a_match_names_both_files(answers, tmp_path):
    files = tmp_path / "theirs" / "a.ogg", tmp_path / "ours" / "a.ogg"
    for suspect, file in zip(("stranger", "remix"), files, strict=True):
        file.parent.mkdir()
        file.write_bytes(Path(answers[suspect].query).read_bytes()[:60_000])  # with a warning
    run("compare", *files, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "No match" in page
    assert f"Warning: {Path('ours', 'a.ogg')}: damaged" in page
    assert tmp_path.name not in page
    for file in files:
        assert f"<dd>{file.relative_to(tmp_path)}</dd>" in page
        assert sha256(file.read_bytes()).hexdigest() in page


@pytest.mark.parametrize(
    ("name", "asked", "start"),
    [
        ("a.HTML", [], "<!doctype html>"),
        ("a.csv", [], "query,track"),
        ("a.jsonl", [], '{"query"'),
        ("a.cue", [], "FILE"),
        ("a.csv", ["--format", "cuesheet"], "query,cue"),
        ("a.html", ["--format", "cuesheet"], "<!doctype html>"),
        ("a.html", ["--format", "jsonl"], '{"query"'),
    ],
)
def test_the_output_s_name_implies_a_format(shelf, clip, tmp_path, name, asked, start):
    run("query", "-c", shelf.info().folder, clip, *asked, "-o", tmp_path / name)
    assert (tmp_path / name).read_text(encoding="utf-8-sig").startswith(start)


def test_an_earlier_report_outlives_a_run_in_which_everything_fails(shelf, tmp_path):
    (tmp_path / "a.csv").write_text("earlier")
    run("query", "-c", shelf.info().folder, "gone.mp3", "-o", tmp_path / "a.csv", status=1)
    assert (tmp_path / "a.csv").read_text() == "earlier"


def test_a_cue_sheet_follows_a_video_s_timecode_or_the_options(shelf, answers, tmp_path):
    video, picture = tmp_path / "show.mov", "color=s=16x16:r=30000/1001"
    sound = "-i", answers["altered-copy"].query, "-af", "adelay=5s:all=1", "-c:a", "pcm_s16le"
    command = "ffmpeg", "-v", "error", "-f", "lavfi", "-t", "17", "-i", picture, *sound
    subprocess.run([*command, "-timecode", "00:59:58;00", video], check=True)

    def cue_in(*options):
        words = "query", "-c", shelf.info().folder, video, "--mode", "copy", "--format", "cuesheet"
        ((start, title),) = rows(run(*words, *options), "in", "title")
        assert title == "Harbour Lights"
        return start

    assert re.fullmatch(r"01:00:0[23];\d\d", cue_in())
    assert re.fullmatch(r"01:00:0[23]:\d\d", cue_in("--fps", "25"))
    assert re.fullmatch(r"10:00:0[45]:\d\d", cue_in("--timecode", "10:00:00:00"))


@pytest.mark.parametrize(
    "words",
    [
        ["--fps", "25"],
        ["--format", "cuesheet", "--fps", "fast"],
        ["--format", "cuesheet", "--timecode", "noon"],
        ["--format", "cuesheet", "--timecode", "00:00:00;00", "--fps", "25"],
        ["--false-alarm-rate", "0"],
        ["--min-seconds", "-1"],
    ],
)
def test_wrong_options_are_refused_before_any_search(tmp_path, words):
    run("query", "-c", tmp_path / "none", "a.mp3", *words, status=2)
    run("compare", "a.mp3", "b.mp3", *words, status=2)


def test_a_failed_query_still_gets_a_page(shelf):
    page = run("query", "-c", shelf.info().folder, "gone.mp3", "--format", "html", status=1)
    assert "could not be searched: no such file" in page


def test_hubs_in_every_format(shelf):
    command = "hubs", "-c", shelf.info().folder
    assert "Triangle violations" in run(*command)
    assert json.loads(run(*command, "--format", "jsonl").splitlines()[0])["rerank"] == "none"
    page = run(*command, "--format", "html")
    assert page.count("The worst hubs") == 4
    assert "the occurrences say nothing" in page
    assert "so are never suggested" in page


def test_dupes_page(answers, tmp_path):
    original = Path(answers["altered-copy"].matches[0].track)
    music = tmp_path / "music"
    music.mkdir()
    for name in ("a.ogg", "<b>.ogg"):
        shutil.copy(original, music / name)
    (music / "half.ogg").write_bytes(original.read_bytes()[: original.stat().st_size // 2])
    Catalogue(tmp_path / "c", create=True).index(music, jobs=1)
    run("dupes", "-c", tmp_path / "c", "-o", tmp_path / "dupes.html", "--jobs", "1")
    page = (tmp_path / "dupes.html").read_text("utf-8")
    assert "Keep [1]: the next best is damaged." in page
    assert f"<b>[3]</b> {music}/half.ogg" in page
    assert "[2] is the same file as [1]" in page
    assert "[3] is contained in [1]" in page
    assert page.count("<audio") == 2
    assert "&lt;b&gt;.ogg" in page
    assert "<b>.ogg" not in page
