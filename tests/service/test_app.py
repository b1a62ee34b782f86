"""One real service on loopback, with a token, one worker, one place in its queue, and 1 MB."""

import json
import sys
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
from jsonschema import validate
from typer.testing import CliRunner

from shingle import Catalogue, ShingleError
from shingle.cli import application
from tools.load_service import running

FIXTURES = Path(__file__).parents[2] / "fixtures"
CLIP = FIXTURES / "suspects" / "altered-copy.mp3"
TOKEN = "0123456789abcdef"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    catalogue = Catalogue(tmp_path_factory.mktemp("served"), create=True)
    catalogue.index(FIXTURES / "catalogue" / "harbour-lights.ogg", jobs=1)
    return catalogue


@pytest.fixture(scope="module")
def client(served):
    options = "--jobs", "1", "--queue", "1", "--max-upload-mb", "1", "--token", TOKEN
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with (
        running(served.info().folder, *options) as (url, _),
        httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as opened,
    ):
        yield opened


def announce(client, size_bytes):
    """Begin an upload, and send none of it."""
    connection = HTTPConnection(client.base_url.host, client.base_url.port, timeout=10)
    connection.request(
        "POST", "/query", headers={**client.headers, "content-length": str(size_bytes)}
    )
    return closing(connection)


def wait_for_status(client, status):
    for _ in range(200):
        if (response := client.post("/query")).status_code == status:
            return response
        time.sleep(0.02)
    pytest.fail(f"the status stayed {response.status_code}")


def test_answer_is_the_command_s_json_and_fits_the_description(client, served):
    answer = client.post("/query", params={"name": str(CLIP)}, content=CLIP.read_bytes()).json()
    assert answer["matches"]
    assert answer == json.loads(json.dumps(served.query(CLIP).to_dict()))
    paths = client.get("/openapi.json").json()["paths"]
    described = paths["/query"]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
    assert described["title"] == "Shingle result"
    validate(answer, described)
    assert set(paths) == {"/query", "/report", "/info"}


def test_new_tracks_are_seen(client, served):
    remix = (FIXTURES / "suspects" / "remix.ogg").read_bytes()
    assert client.post("/query", content=remix).json()["matches"] == []
    served.index(FIXTURES / "catalogue" / "last-tram-home.opus", jobs=1)
    served.compact()
    (match,) = client.post("/query", content=remix).json()["matches"]
    assert match["tags"]["title"] == "Last Tram Home"
    assert client.get("/info").json()["tracks"] == 2


@pytest.mark.parametrize(
    ("request_parts", "status", "why"),
    [
        ({"headers": {"Authorization": ""}}, 401, "token"),
        ({"headers": {"Authorization": f"Bearer {TOKEN[::-1]}"}}, 401, "token"),
        ({"headers": {"Host": "other.example"}}, 400, "Host"),
        ({"headers": {"Origin": "http://other.example"}}, 403, "origins"),
        ({"params": {"path": str(CLIP)}}, 400, "path"),
        ({"params": {"mode": "all"}}, 400, "mode"),
        ({"params": {"name": str(CLIP)}}, 422, "empty"),
        ({"content": f"ffconcat version 1.0\nfile '{CLIP}'\n"}, 422, "not an audio file"),
        ({"files": {"file": b"audio"}}, 415, "--data-binary"),
        ({"content": [bytes(100_000)] * 11}, 413, "limit"),
    ],
)
@pytest.mark.parametrize("path", ["/query", "/report"])
def test_refusals(client, path, request_parts, status, why):
    response = client.post(path, **request_parts)
    assert response.status_code == status
    assert why in response.json()["error"]


def test_an_oversized_upload_is_refused_before_it_is_sent(client):
    with announce(client, 10**10) as connection:
        assert connection.getresponse().status == 413


def test_overload_is_refused_and_places_come_back(client):
    with ExitStack() as stalled:
        for _ in range(2):
            stalled.enter_context(announce(client, 1000))
            client.get("/info").raise_for_status()  # by now the upload has its place
        assert wait_for_status(client, 503).headers["Retry-After"] == "1"
    assert "empty" in wait_for_status(client, 422).text


def test_the_command_explains_a_wrong_setup(tmp_path, monkeypatch):
    """The catalogue is missing, so nothing could start even if a check failed."""
    command = ["serve", "-c", str(tmp_path / "none")]
    outcome = CliRunner().invoke(application(), [*command, "--token", "short"])
    assert (outcome.exit_code, "16 or more" in outcome.stderr) == (2, True)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(ShingleError, match=r"pip install 'audio-shingle\[serve\]'"):
        CliRunner().invoke(application(), command, catch_exceptions=False)
