import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from shingle import Catalogue
from shingle.cli import application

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
    page = run("compare", result.query, result.matches[0].track, "--format", "html")
    assert page.count("<audio") == 2
    assert "two files were compared" in page
    assert "unknown:" not in page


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


def test_dupes_page(answers, tmp_path):
    original = Path(answers["altered-copy"].matches[0].track)
    music = tmp_path / "music"
    music.mkdir()
    for name in ("a.ogg", "<b>.ogg"):
        shutil.copy(original, music / name)
    (music / "half.ogg").write_bytes(original.read_bytes()[: original.stat().st_size // 2])
    Catalogue(tmp_path / "c", create=True).index(music, jobs=1)
    page = run("dupes", "-c", tmp_path / "c", "--format", "html")
    assert "is the same file as" in page
    assert "half.ogg is contained in" in page
    assert page.count("<audio") == 2
    assert "&lt;b&gt;.ogg" in page
    assert "<b>.ogg" not in page
