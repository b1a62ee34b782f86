from dataclasses import replace
from pathlib import Path

import pytest
import soundfile

from shingle import Catalogue, Result
from tests.browsing import chromium

FIXTURES = Path(__file__).parents[2] / "fixtures"
# Markup for HTML, for templates and for Rich; a formula; escapes; and what breaks rows and cells.
AWKWARD = '=1+1"><img src=x>{{7*7}}[red]$x^$\x1b[2J\x9b\u202e\r\n\tend'


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    catalogue = Catalogue(tmp_path_factory.mktemp("shelf"), create=True)
    catalogue.index(FIXTURES / "catalogue", jobs=1)
    return catalogue


@pytest.fixture(scope="session")
def answers(shelf):
    """The result of each suspect, by the stem of its name."""
    return {path.stem: shelf.query(path) for path in sorted((FIXTURES / "suspects").iterdir())}


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Four seconds of a track, for tests that need a real search and no more."""
    sound, rate_hz = soundfile.read(FIXTURES / "catalogue" / "harbour-lights.ogg")
    path = tmp_path_factory.mktemp("clip") / "clip.wav"
    soundfile.write(path, sound[20 * rate_hz : 24 * rate_hz], rate_hz)
    return path


@pytest.fixture
def awkward(answers):
    """A match and an error, with awkward text wherever a user's text can be."""
    result = answers["altered-copy"]
    match = replace(
        result.matches[0],
        track=f"/music/{AWKWARD}",
        other_paths=(AWKWARD,),
        tags=dict.fromkeys(["title", "artist", "album", "isrc"], AWKWARD),
        id=AWKWARD,
        metadata={AWKWARD: AWKWARD},
    )
    return [
        replace(result, query=AWKWARD, matches=(match,), warnings=(AWKWARD,)),
        Result(AWKWARD, error=AWKWARD),
    ]
