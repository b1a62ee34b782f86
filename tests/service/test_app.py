"""One real service on loopback, with a token, one worker, one place in its queue, and 1 MB."""

import csv
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from jsonschema import validate
from typer.testing import CliRunner

from shingle import Catalogue, ShingleError
from shingle.cli import application
from tests.cluster.conftest import until
from tests.encoding import write_audio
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
def service(served):
    options = "--jobs", "1", "--queue", "1", "--max-upload-mb", "1", "--token", TOKEN
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEB_CONCURRENCY", "2")
        with running(served.info().folder, *options) as started:
            yield started


def client_of(url):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)


@pytest.fixture(scope="module")
def client(service):
    with client_of(service[0]) as opened:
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


def test_a_form_gives_the_same_answer(client):
    form = client.post("/query", files={"any": ("é.mp3", CLIP.read_bytes())}, data={"nearest": "1"})
    plain = client.post("/query?name=é.mp3&nearest=1", content=CLIP.read_bytes())
    assert form.json()["matches"]
    assert form.json() == plain.json()


def test_sheets(client):
    def ask(parameters):
        return client.post(f"/query?name=a.mp3&{parameters}", content=CLIP.read_bytes())

    sheet = ask("format=cuesheet&timecode=10:00:00:00&fps=25")
    first = next(csv.DictReader(sheet.content.decode("utf-8-sig").splitlines()))
    assert (first["title"], first["in"][:7]) == ("Harbour Lights", "10:00:0")
    assert 'FILE "a.mp3"' in ask("format=cue").text
    assert ask("format=cuesheet&fps=fast").status_code == 400


def test_the_upload_page_s_routes(client):
    checked = client.post("/check?name=a.mp3", content=CLIP.read_bytes()).json()
    assert "Harbour Lights" in checked["report"]
    assert str(FIXTURES) not in checked["report"]
    failed = {"result": {"query": "b.mp3", "error": "too short"}, "timecode": {}}
    sheet = client.post("/export?format=cuesheet", json=[checked["checked"], failed])
    assert "Harbour Lights" in sheet.text
    for body in ("{", "[{}]", '[{"result": {"query": "a", "seconds": 1e99}, "timecode": {}}]'):
        assert client.post("/export?format=csv", content=body).status_code == 400


def test_behind_nginx(service, tmp_path):
    """With the configuration that the manual gives."""
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("SHINGLE_REQUIRE_NGINX") else pytest.skip)("no nginx")
    manual = (FIXTURES.parent / "docs/service.md").read_text("utf-8")
    location = manual.partition("```nginx")[2].partition("```")[0]
    location = location.replace("http://127.0.0.1:8000", service[0])
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {} http { access_log off; "
        + "".join(f"{kind}_temp_path {kind}; " for kind in kinds)
        + f"server {{ listen {address}; {location} }} }}"
    )
    command = [nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "errors"]
    with subprocess.Popen(command) as proxy, client_of(f"http://{address}/shingle") as client:
        try:
            until(lambda: psutil.Process(proxy.pid).net_connections())
            client.headers["Origin"] = f"http://{address}"
            assert client.post("/query", files={"file": CLIP.read_bytes()}).json()["matches"]
            assert "<audio" in client.post("/report", content=[CLIP.read_bytes()]).text
            assert "limit" in client.post("/query", content=bytes(3_000_000)).json()["error"]
            assert client.get("/info", headers={"Authorization": ""}).status_code == 401
        finally:
            proxy.terminate()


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
        ({"params": {"false_alarm_rate": "1"}}, 400, "false_alarm_rate"),
        ({"files": {"a": b"audio", "b": b"more"}}, 400, "Too many files"),
        ({"files": {"mode": (None, "copy")}}, 400, "no file"),
        ({"files": {"file": b"audio"}, "data": {"mode": "all"}}, 400, "mode"),
        ({"files": {"file": bytes(1_100_000)}}, 413, "limit"),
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


@contextmanager
def long_search(client, pid, folder):
    """A small file of some hours, once the worker is busy with it."""
    data = write_audio(folder / "a.flac", np.zeros(8000 * 600), 8000).read_bytes()
    data *= 900_000 // len(data)
    (worker,) = psutil.Process(pid).children()
    with announce(client, len(data)) as connection:
        before = worker.cpu_times().user
        connection.send(data)
        until(lambda: worker.cpu_times().user > before + 0.2)
        yield worker


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_work_that_nobody_awaits_is_stopped(service, client, tmp_path):
    with long_search(client, service[1], tmp_path) as worker:
        pass
    until(lambda: has_ended(worker))
    assert client.post("/query", content=CLIP.read_bytes()).json()["matches"]


def test_a_killed_service_leaves_no_upload_and_no_worker(served, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with (
        running(served.info().folder, "--jobs", "1") as (url, pid),
        client_of(url) as client,
        long_search(client, pid, tmp_path) as worker,
    ):
        psutil.Process(pid).kill()
        until(lambda: has_ended(worker))
    assert [path for path in temporary.rglob("*") if path.is_file()] == []


def test_the_command_explains_a_wrong_setup(tmp_path, monkeypatch):
    """The catalogue is missing, so nothing could start even if a check failed."""
    command = ["serve", "-c", str(tmp_path / "none")]
    outcome = CliRunner().invoke(application(), [*command, "--token", "short"])
    assert (outcome.exit_code, "16 or more" in outcome.stderr) == (2, True)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(ShingleError, match=r"pip install '\.\[serve\]'"):
        CliRunner().invoke(application(), command, catch_exceptions=False)
