"""The examples in README.md and docs/.

A block that opens with "```sh run" or "```python run" is run. A page's blocks run in order, in a
folder of their own that holds music/, suspects/, clip.mp3 (a copy of part of original.ogg) and
the default catalogue, still empty. A shell block holds only `shingle` commands, without pipes.
In other shell blocks, `shingle` commands are only checked for their names and options.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import shingle
from shingle.cli import application

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = get_command(application()).commands


def blocks(page, opening):
    pattern = rf"^```({opening})\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def shell_lines(block):
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [words for words in lines if words]


def options(command):
    return {name for part in COMMANDS[command].params for name in part.opts if name[0] == "-"}


RUNNABLE = [page for page in PAGES if blocks(page, r"\w+ run")]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "fixtures" / "catalogue", tmp_path / "music")
    shutil.copytree(ROOT / "fixtures" / "suspects", tmp_path / "suspects")
    monkeypatch.chdir(tmp_path)
    shutil.copy("suspects/altered-copy.mp3", "clip.mp3")
    shutil.copy("music/harbour-lights.ogg", "original.ogg")
    monkeypatch.setenv("SHINGLE_CATALOGUE", str(tmp_path / "default"))
    names = {}
    for opening, block in blocks(page, r"\w+ run"):
        if opening == "python run":
            exec(compile(block, page.name, "exec"), names)
            continue
        for program, *words in shell_lines(block):
            assert program == "shingle"
            outcome = CliRunner().invoke(application(), words, catch_exceptions=False)
            assert outcome.exit_code == 0, f"{words}: {outcome.output}"


def test_the_manual_has_examples_that_run():
    assert {"guide.md", "python.md"} <= {page.name for page in RUNNABLE}


def test_other_examples_use_real_commands_and_options():
    text = "\n".join(block for page in PAGES for _, block in blocks(page, "sh|bash|console"))
    calls = re.findall(r"(?<![\w./-])shingle ([a-z]+)([^|&;#\n]*)", text.replace("\\\n", ""))
    assert calls
    for command, rest in calls:
        assert set(re.findall(r" (--?[a-z][a-z-]*)", rest)) <= {"--help", *options(command)}, rest


def test_the_references_leave_nothing_out():
    cli, python = ((ROOT / "docs" / name).read_text("utf-8") for name in ("cli.md", "python.md"))
    for command in COMMANDS:
        assert f"`{command}" in cli
        assert [name for name in options(command) if f"`{name}" not in cli] == []
    methods = [name for name in vars(shingle.Catalogue) if not name.startswith("_")]
    assert [name for name in [*shingle.__all__, *methods] if f"`{name}" not in python] == []
