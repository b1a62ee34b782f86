import json
import subprocess
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from shingle import AudioError, Catalogue, Settings
from shingle.decoding import Recording, stations, web
from shingle.results import Event, Segment, Track
from shingle.search import live
from shingle.search.live import Arrivals
from shingle.search.monitor import watch
from tests.conftest import COMMAND, FIXTURES
from tests.encoding import write_audio

SPLICE = FIXTURES / "suspects/splice.ogg"
RATE = 22050


def stretches(events):
    """(name, start, end) for each match, having checked that each is announced in time."""
    for event in events:
        edge = event.segment.query_start if event.event == "start" else event.segment.query_end
        assert event.heard_seconds - edge <= 10
    assert sum(event.event == "start" for event in events) * 2 == len(events)
    ends = [event for event in events if event.event == "end"]
    return sorted((Path(e.track).stem, e.segment.query_start, e.segment.query_end) for e in ends)


def assert_is_the_splice(found, truth):
    true = sorted(
        (Path(match["track"]).stem, segment["query_start"], segment["query_end"])
        for match in truth["splice"]["matches"]
        for segment in match["segments"]
    )
    assert [row[0] for row in found] == [row[0] for row in true]
    assert np.array([row[1:] for row in found]) == pytest.approx(
        np.array([r[1:] for r in true]), abs=1
    )


def excerpt_bytes(folder, name, suffix, start=10):
    samples = np.concatenate(list(Recording(FIXTURES / "catalogue" / name, RATE).blocks()))
    write_audio(folder / f"part{suffix}", samples[start * RATE : (start + 16) * RATE], RATE)
    return (folder / f"part{suffix}").read_bytes()


@pytest.fixture
def serve():
    """Serve a stream on loopback. Each connection gets the next function, and then a 503."""
    servers = []

    def start(*connections):
        pending = list(connections)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if not pending:
                    self.send_error(503)
                    return
                self.send_response(200)
                pending.pop(0)(self)

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.05], daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}/live"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def sending(data, *, then_quiet_seconds=0, length=None):
    def send(handler):
        if length:
            handler.send_header("Content-Length", str(length))
        handler.end_headers()
        handler.wfile.write(data)
        time.sleep(then_quiet_seconds)

    return send


@pytest.mark.parametrize("is_terminated", [False, True])
def test_a_pipe_gives_events_while_it_is_still_open(six_tracks, tmp_path, is_terminated):
    command = [*COMMAND, "monitor", "-c", six_tracks, "-", "--format", "jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(excerpt_bytes(tmp_path, "low-tide.opus", ".mp3"))
        process.stdin.flush()
        first = json.loads(process.stdout.readline())
        (process.terminate if is_terminated else process.stdin.close)()
        last = json.loads(process.stdout.readline())
    assert (first["event"], Path(first["track"]).stem) == ("start", "low-tide")
    assert last["event"] == "end"
    assert is_terminated or last["segment"]["track_end"] == pytest.approx(26, abs=0.5)
    assert process.returncode == 143 * is_terminated


@pytest.mark.parametrize("suffix", [".wav", ".ogg"])
def test_a_growing_file_is_followed_to_its_end(six_tracks, truth, tmp_path, suffix):
    whole = SPLICE
    if suffix == ".wav":
        whole = tmp_path / "whole.wav"
        write_audio(whole, np.concatenate(list(Recording(SPLICE, RATE).blocks())), RATE)
    data, growing = whole.read_bytes(), tmp_path / f"growing{suffix}"
    growing.write_bytes(data[: len(data) // 3])
    events = Catalogue(six_tracks).monitor(growing, patience_seconds=1.5)
    first = next(events)
    with growing.open("ab") as file:
        file.write(data[len(data) // 3 :])
    assert_is_the_splice(stretches([first, *events]), truth)


def test_a_stream_of_a_stated_length_ends_well(six_tracks, truth, serve):
    data = SPLICE.read_bytes()
    events = list(Catalogue(six_tracks).monitor(serve(sending(data, length=len(data)))))
    assert_is_the_splice(stretches(events), truth)


def test_a_stalled_or_dropped_stream_is_taken_up_again(six_tracks, serve, tmp_path, monkeypatch):
    monkeypatch.setattr(web, "STALL_SECONDS", 0.5)
    monkeypatch.setattr(stations, "RETRY_SECONDS", 0.05)
    names = "low-tide.opus", "paper-kites.mp3", "harbour-lights.ogg"
    stalls, drops, last = (excerpt_bytes(tmp_path, name, ".mp3") for name in names)
    url = serve(sending(stalls, then_quiet_seconds=30), sending(drops), sending(last))
    events = []
    with pytest.raises(AudioError, match="no audio for 1 s: HTTP Error 503"):
        events.extend(Catalogue(six_tracks).monitor(url, patience_seconds=1))
    found = sorted(stretches(events), key=lambda row: row[1])
    assert [row[0] for row in found] == [Path(name).stem for name in names]
    assert [row[2] for row in found] == pytest.approx([16, 32, 48], abs=1)


@pytest.mark.parametrize(("resumed_at", "plays"), [(34, [(10, 50)]), (2, [(10, 26), (2, 18)])])
def test_a_play_goes_on_through_an_outage_unless_it_starts_again(
    six_tracks, serve, tmp_path, monkeypatch, resumed_at, plays
):
    monkeypatch.setattr(stations, "RETRY_SECONDS", 0.05)
    before = excerpt_bytes(tmp_path, "low-tide.opus", ".mp3")
    after = excerpt_bytes(tmp_path, "low-tide.opus", ".aac", resumed_at)
    url = serve(sending(before), sending(after, length=len(after)))
    events = list(Catalogue(six_tracks).monitor(url))
    assert [event.event for event in events] == ["start", "end"] * len(plays)
    heard = [(end.segment.track_start, end.segment.track_end) for end in events[1::2]]
    assert np.array(heard) == pytest.approx(np.array(plays), abs=1)


def test_a_playlist_leads_nowhere(six_tracks, serve):
    playlist = f"ffconcat version 1.0\nfile '{SPLICE}'\n".encode()
    with pytest.raises(AudioError, match="not an audio file"):
        list(Catalogue(six_tracks).monitor(serve(sending(playlist))))


def test_a_missing_source_is_one_line(six_tracks, run_shingle, tmp_path):
    done = run_shingle("monitor", "-c", six_tracks, tmp_path / "absent.mp3")
    assert (done.returncode, done.stderr) == (1, f"shingle: {tmp_path}/absent.mp3: no such file\n")


def test_a_password_is_not_printed(six_tracks, run_shingle, serve):
    url = serve(sending(b"A page"))
    done = run_shingle("monitor", "-c", six_tracks, url.replace("//", "//ann:secret@"))
    assert done.returncode == 1
    assert done.stderr.startswith(f"shingle: {url.replace('//', '//ann:***@')}: ")
    assert "secret" not in done.stderr


def test_a_match_s_rival_is_no_news_a_minute_later():
    """A track that repeats itself fits in two places. The better one is forgotten first."""
    winner, rival = Segment(3, 12, 40, 49, 1, 0), Segment(2, 14, 10, 22, 1, 0)
    track = Track(("loop",), 60, "", {})
    segments = iter([winner] * 35 + [rival] * 5)

    def run(_work):
        return [(0, track, SimpleNamespace(segments=[next(segments)], score=9))]

    events = watch(
        [np.zeros(80 * 11025, np.float32)], SimpleNamespace(settings=Settings(), run=run)
    )
    assert [(event.event, event.segment.track_start) for event in events] == [
        ("start", 40),
        ("end", 40),
    ]
    assert len(list(segments)) < 5


def test_times_of_day_allow_for_a_burst_and_an_outage(monkeypatch):
    """Second s is played at 1000 + s. The first ten come at once, and a minute is lost at 30."""
    arrivals = Arrivals(1)
    clock = (1000 + max(s, 10) + 60 * (s > 30) for s in range(1, 61))
    monkeypatch.setattr(live, "time", SimpleNamespace(time=clock.__next__))
    list(arrivals.noted([[0]] * 60))

    def stamp(event, second):
        segment = Segment(second, second, 0, 0, 1, 0)
        when = arrivals.time_of(Event(event, "", "copy", 1, segment, {}, 60))
        return datetime.fromisoformat(when).timestamp()

    assert [stamp("start", 2), stamp("end", 31), stamp("start", 29)] == [1002, 1031, 1089]
