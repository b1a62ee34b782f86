import shutil
import signal
import sys
from typing import NamedTuple

import pytest

from shingle import Catalogue, cli
from shingle.storage import indexing
from tools.trials.material import write_tracks


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def shingle(monkeypatch, capfdbinary):
    """The real command line, less the time that a new interpreter takes."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["shingle", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        streams = (text.decode(errors="surrogateescape") for text in capfdbinary.readouterr())
        return Run(ended.value.code, *streams)

    handlers = {number: signal.getsignal(number) for number in cli._ENDINGS}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def songs(tmp_path_factory):
    """Five files, which no test may change."""
    return write_tracks(tmp_path_factory.mktemp("songs") / "all", range(100, 105), seconds=12)


@pytest.fixture(scope="session")
def indexed_songs(songs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed") / "catalogue"
    assert Catalogue(folder, create=True).index(*songs[:3], jobs=1).added == 3
    return folder


@pytest.fixture
def folder(indexed_songs, tmp_path):
    """The test's own catalogue of the first three songs."""
    return shutil.copytree(indexed_songs, tmp_path / "catalogue")


@pytest.fixture
def quick_analysis(monkeypatch):
    """The same analysis, but in this process, and once for each contents."""
    answers = {}

    def in_this_process(function, entries, jobs):
        for entry in entries:
            if (key := (entry.sha256, entry.is_known)) not in answers:
                answers[key] = function(entry)
            yield entry, answers[key]

    monkeypatch.setattr(indexing, "run_each", in_this_process)
