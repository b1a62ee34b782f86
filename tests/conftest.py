import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from shingle import Catalogue

FIXTURES = Path(__file__).parents[1] / "fixtures"
COMMAND = [sys.executable, "-c", "from shingle.cli import main; main()"]


@pytest.fixture(scope="session")
def truth():
    """The suspects of fixtures/truth.json, by the stem of their file."""
    suspects = json.loads((FIXTURES / "truth.json").read_text())["suspects"]
    return {Path(suspect["query"]).stem: suspect for suspect in suspects}


@pytest.fixture(scope="session")
def six_tracks(tmp_path_factory):
    """The folder of a catalogue of the fixtures, which no test may change."""
    folder = tmp_path_factory.mktemp("six") / "catalogue"
    assert Catalogue(folder, create=True).index(FIXTURES / "catalogue").added == 6
    return folder


@pytest.fixture(scope="session")
def run_shingle():
    def run(*arguments, **options):
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
        # Whichever command comes first finds the compiler's cache cold.
        done.stderr = re.sub("Compiling the search.*\n", "", done.stderr)
        return done

    return run
