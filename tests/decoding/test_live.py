"""Stations on loopback, and sources that change their format."""

import base64
import socketserver
import threading
import traceback
from contextlib import suppress

import numpy as np
import pytest

from shingle.decoding import stations
from shingle.decoding.live import decode_bytes, local_blocks, mono_blocks
from shingle.errors import AudioError
from tests.decoding.signals import RATE_HZ, assert_heard, music, stereo
from tests.encoding import write_audio

SECONDS = 8
OK, BUSY = b"HTTP/1.0 200 OK\r\n", b"HTTP/1.0 503 Busy\r\n\r\n"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
GONE = b"HTTP/1.0 404 Not Found\r\n\r\n"


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoded")

    def encode(suffix, seed=0, rate_hz=32_000, seconds=SECONDS):
        path = folder / f"{seed}-{rate_hz}-{seconds}{suffix}"
        if not path.exists():
            write_audio(path, stereo(music(seconds, rate_hz, seed=seed)), rate_hz)
        return path.read_bytes()

    return encode


@pytest.fixture
def serve(monkeypatch):
    """Each path has its answers in turn, as bytes or as a function of the request; then a 404."""
    monkeypatch.setattr(stations, "RETRY_SECONDS", 0.01)
    routes = {}

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            request = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))
            answers = routes.get(request.split()[1].decode())
            answer = answers.pop(0) if answers else GONE
            with suppress(ConnectionError):
                self.wfile.write(answer(request) if callable(answer) else answer)

    def add(path, *answers):
        routes[path] = list(answers)
        return f"http://127.0.0.1:{server.server_address[1]}{path}"

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield add
        server.shutdown()


def sized(data):
    return OK + b"Content-Length: %d\r\n\r\n" % len(data) + data


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def download(url):
    return np.concatenate(list(stations.station_blocks(url, RATE_HZ, 10)))


def until_gone(url):
    blocks = []
    with pytest.raises(AudioError, match=r"no audio for 1 s: .*404"):
        blocks.extend(stations.station_blocks(url, RATE_HZ, 1))
    return np.concatenate(blocks)


def assert_parts(samples, *seeds, within_s=0.3):
    """Each part is heard once, in order. One second of each is checked."""
    assert len(samples) / RATE_HZ == pytest.approx(SECONDS * len(seeds), abs=within_s)
    samples = np.pad(samples, (0, 4 * RATE_HZ))
    for place, seed in enumerate(seeds):
        middle = music(SECONDS, seed=seed)[6 * RATE_HZ : 7 * RATE_HZ]
        assert_heard(samples, middle, at_s=SECONDS * place + 6, within_s=within_s, likeness=0.7)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (".ogg", ".ogg"),
        (".opus", ".ogg"),
        (".mp3", ".mp3"),
        (".mp3", ".aac"),
        (".aac", ".mp3"),
        (".mp3", ".opus"),
        (".ogg", ".mp3"),
    ],
)
@pytest.mark.parametrize("chunk_bytes", [509, 100_000])
def test_a_change_of_format_is_heard(encoded, first, second, chunk_bytes):
    data = encoded(first) + encoded(second, 1, 44_100) + encoded(first, 2)
    chunks = (data[start : start + chunk_bytes] for start in range(0, len(data), chunk_bytes))
    samples = np.concatenate(list(mono_blocks(decode_bytes(chunks, 60), RATE_HZ)))
    assert_parts(samples, 0, 1, 2, within_s=2)


def test_zeros_are_heard_past_or_end_in_an_error(encoded, tmp_path):
    path = tmp_path / "a.mp3"
    path.write_bytes(encoded(".mp3") + bytes(400_000))
    with pytest.raises(AudioError, match="no longer audio"):
        list(local_blocks(str(path), RATE_HZ, 0))
    chunks = [path.read_bytes(), encoded(".mp3", 1)]
    samples = np.concatenate(list(mono_blocks(decode_bytes(chunks, 60), RATE_HZ)))
    assert_parts(samples, 0, 1, within_s=2)


def test_shoutcast_with_titles_that_nobody_asked_for(serve, encoded):
    data, title = encoded(".mp3"), b"\2" + b"StreamTitle='A song';".ljust(32, b"\0")
    body = title.join(data[start : start + 1000] for start in range(0, len(data), 1000))
    samples = until_gone(serve("/", b"ICY 200 OK\r\nicy-metaint:1000\r\n\r\n" + body))
    assert_heard(samples, music(SECONDS), within_s=0.1)


def test_playlists_redirects_accents_and_a_busy_start(serve, encoded):
    stream = serve("/caf%C3%A9.mp3", sized(encoded(".mp3")))
    moved = serve("/moved", f"HTTP/1.0 302 Found\r\nLocation: {stream}\r\n\r\n".encode())
    pls = f"[playlist]\r\nNumberOfEntries=2\r\nFile1=/down\r\nTitle1=A\r\nFile2={moved}\r\n"
    serve("/a.pls", OK + b"\r\n" + pls.encode())
    url = serve("/%C3%A9%20a.m3u", BUSY, sized(b"#EXTM3U\n#EXTINF:-1,A\na.pls\n"))
    assert_parts(download(url.replace("%C3%A9%20", "é ")), 0)


def hls(*segments, first=0, end="#EXT-X-ENDLIST\n"):
    head = f"#EXTM3U\n#EXT-X-TARGETDURATION:{SECONDS}\n#EXT-X-MEDIA-SEQUENCE:{first}\n"
    return sized((head + "".join(f"#EXTINF:{SECONDS},\n{s}\n" for s in segments) + end).encode())


@pytest.mark.parametrize("suffix", [".aac", ".ts"])
def test_hls_behind_a_master_playlist(serve, encoded, suffix):
    for seed in range(2):
        serve(f"/low/{seed}", sized(encoded(suffix, seed)))
    serve("/low/list", hls("0", "1"))
    moved = b"HTTP/1.0 302 Found\r\nLocation: /low/list\r\n\r\n"
    serve("/9", BUSY), serve("/1", moved)
    master = "".join(f"#EXT-X-STREAM-INF:BANDWIDTH={rate}\n{rate}\n" for rate in (9, 1))
    assert_parts(download(serve("/radio", sized(b"#EXTM3U\n" + master.encode()))), 0, 1)


def test_live_hls_is_heard_once_through_an_outage(serve, encoded, monkeypatch):
    monkeypatch.setattr(stations.time, "sleep", lambda _: None)
    for seed in range(5):
        serve(f"/{seed}", *[sized(encoded(".aac", seed))] * 2)
    lists = hls(*"x012", end=""), hls(*"0123", first=1, end=""), BUSY, hls(*"1234", first=2)
    assert_parts(download(serve("/live", *lists)), 0, 1, 2, 3, 4)


def test_encrypted_hls_is_refused_by_name(serve):
    with pytest.raises(AudioError, match="encrypted"):
        download(serve("/", hls("0", first='0\n#EXT-X-KEY:METHOD=AES-128,URI="key"')))


@pytest.mark.parametrize("kind", ["m3u", "hls", "ffconcat", "redirect"])
def test_a_station_cannot_lead_to_a_file(serve, encoded, tmp_path, kind):
    path = tmp_path / "a.mp3"
    path.write_bytes(encoded(".mp3"))
    answer = {
        "m3u": sized(f"{path.as_uri()}\n{path}\n".encode()),
        "redirect": f"HTTP/1.0 302 Found\r\nLocation: {path.as_uri()}\r\n\r\n".encode(),
        "hls": hls(f"file:{path}"),
        "ffconcat": sized(f"ffconcat version 1.0\nfile '{path}'\n".encode()),
    }[kind]
    with pytest.raises(AudioError, match=r"not an audio file|404|not allowed|only http"):
        download(serve("/list", answer, answer))
    with pytest.raises(AudioError, match="only http"):
        download(path.as_uri())


def test_a_password_is_sent_and_never_shown(serve, encoded, caplog):
    def guarded(request):
        if base64.b64encode(b"ann:s@cret") in request:
            return OK + b"\r\n" + encoded(".mp3")
        return b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="a"\r\n\r\n'

    url = serve("/", guarded, guarded)
    wrong = url.replace("//", "//ann:no-s%40cret@")
    with pytest.raises(AudioError, match="401") as refusal:
        download(wrong)
    assert_parts(until_gone(url.replace("//", "//ann:s%40cret@")), 0)
    assert "ann:***@127.0.0.1" in caplog.text
    assert "cret" not in caplog.text + "".join(traceback.format_exception(refusal.value))


def test_a_password_goes_to_no_other_server(serve, encoded):
    def open_to_all(request):
        return GONE if b"Authorization" in request else sized(encoded(".mp3"))

    other = serve("/other", open_to_all).replace("127.0.0.1", "localhost")
    url = serve("/", f"HTTP/1.0 302 Found\r\nLocation: {other}\r\n\r\n".encode())
    assert_parts(download(url.replace("//", "//ann:secret@")), 0)
    with pytest.raises(AudioError, match="%2F") as refusal:
        download(url.replace("//", "//ann:sec/ret@"))
    assert "sec" not in str(refusal.value)


def test_a_whole_chunked_answer_is_heard_once(serve, encoded):
    answer = CHUNKED + b"\r\n" + chunk(encoded(".mp3")) + chunk(b"")
    assert_parts(download(serve("/", answer, answer)), 0)


@pytest.mark.parametrize("suffix", [".mp3", ".ogg", ".wav"])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_cut_download_is_heard_once(serve, encoded, suffix, is_chunked, monkeypatch):
    monkeypatch.setattr(stations, "_OPENING_PACKETS", 20)
    monkeypatch.setattr(stations, "_RECENT_PACKETS", 10)
    data = encoded(suffix)
    cuts = len(data) // 2, len(data) // 4
    answers = [CHUNKED + b"\r\n" + chunk(data[:n]) if is_chunked else sized(data)[:n] for n in cuts]
    assert_parts(download(serve("/", *answers, sized(data))), 0)


def test_a_station_s_greeting_and_last_seconds_are_not_heard_again(serve, encoded):
    greeting, first, second = (encoded(".aac", seed) for seed in range(3))
    station = CHUNKED + b"icy-name: A\r\n\r\n"
    answers = (station + chunk(greeting + data) + chunk(b"") for data in (first, second))
    burst = OK + b"\r\n" + second[len(second) // 2 :] + encoded(".aac", 3)
    assert_parts(until_gone(serve("/", *answers, burst)), 0, 1, 2, 3)
