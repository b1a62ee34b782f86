"""Play a programme through Icecast on loopback, in real time, and check `shingle monitor`'s log.

    python -m tools.broadcast FOLDER [--minutes 60]

Half of the folder's tracks are indexed, and the others fill the time between plays. The server is
restarted once and the format changes twice, each in the middle of a play. This needs Linux,
icecast2 and ffmpeg.
"""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import soundfile

from shingle import Catalogue
from shingle.decoding import Recording, find_audio
from tools.load_service import resident_mb

RATE_HZ = 22_050
PLAY_SECONDS, FILLER_SECONDS, OUTAGE_SECONDS = 40, 20, 8
OUTAGE_AT_SECONDS = 35  # of its minute
MP3, AAC = ("mp3", "libmp3lame", "audio/mpeg"), ("adts", "aac", "audio/aac")
OGG = "ogg", "libvorbis", "application/ogg"
CONFIGURATION = """<icecast>
<listen-socket><port>{port}</port><bind-address>127.0.0.1</bind-address></listen-socket>
<authentication><source-password>trial</source-password></authentication>
<paths><logdir>{folder}</logdir><webroot>{folder}</webroot><adminroot>{folder}</adminroot></paths>
<security><changeowner><user>nobody</user><group>nogroup</group></changeowner></security>
</icecast>"""


class Play(NamedTuple):
    track: str
    start_seconds: float


def write_programme(path: Path, known: list[str], others: list[str], minutes: int) -> list[Play]:
    """Each minute is a filler and then a play."""
    rng, plays = random.Random(0), []
    with soundfile.SoundFile(path, "w", RATE_HZ, 1) as programme:
        for minute in range(minutes):
            plays.append(Play(rng.choice(known), 60 * minute + FILLER_SECONDS))
            parts = (rng.choice(others), FILLER_SECONDS), (plays[-1].track, PLAY_SECONDS)
            for track, seconds in parts:
                samples = np.concatenate(list(Recording(track, RATE_HZ).blocks()))
                start = rng.randrange(max(len(samples) - seconds * RATE_HZ, 1))
                programme.write(np.resize(samples[start:], seconds * RATE_HZ).clip(-1, 1))
    return plays


@contextmanager
def started(*command: object, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def broadcast(folder: Path, minutes: int) -> tuple[float, list[float]]:
    """Return when the programme began, and the monitor's memory at each minute."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "icecast.xml").write_text(CONFIGURATION.format(port=port, folder=folder))
    icecast = "icecast2", "-c", folder / "icecast.xml"
    monitor = sys.executable, "-c", "from shingle.cli import main; main()", "monitor", "-c"
    url, began, sizes = f"http://127.0.0.1:{port}/live.m3u", time.time() + 2, []
    with ExitStack() as stack, (folder / "events").open("w") as events:
        server, source = stack.enter_context(ExitStack()), stack.enter_context(ExitStack())
        changes = {0: MP3, minutes // 4: MP3, minutes // 2: OGG, 3 * minutes // 4: AAC}
        for minute in range(minutes + 1):
            if minute in changes:
                time.sleep(OUTAGE_AT_SECONDS if minute else 0)
                source.close()
                if minute <= minutes // 4:
                    server.close()
                    server.enter_context(started(*icecast, stderr=subprocess.DEVNULL))
                time.sleep(OUTAGE_SECONDS if minute else 2)
                container, codec, media_type = changes[minute]
                sending = (
                    f"-c:a {codec} -b:a 64k -f {container} -content_type {media_type} "
                    f"icecast://source:trial@127.0.0.1:{port}/live"
                )
                reading = "-re", "-ss", time.time() - began, "-i", folder / "programme.wav"
                source.enter_context(started("ffmpeg", "-v", "error", *reading, *sending.split()))
            if not minute:
                time.sleep(5)
                command = *monitor, folder / "catalogue", url, "--format", "jsonl"
                listener = stack.enter_context(started(*command, stdout=events))
            time.sleep(max(0, began + 60 * min(minute + 1, minutes + 0.1) - time.time()))
            sizes.append(resident_mb(listener.pid))
    return began, sizes


def report(plays: list[Play], events: list[dict[str, Any]], began: float) -> None:
    errors: dict[Play, list[float]] = {play: [] for play in plays}
    starts, strays = [event for event in events if event["event"] == "start"], 0
    for event in starts:
        seconds = datetime.fromisoformat(event["time"]).timestamp() - began
        play = min(plays, key=lambda play: abs(play.start_seconds + PLAY_SECONDS / 2 - seconds))
        if os.path.realpath(play.track) == os.path.realpath(event["track"]):
            errors[play].append(abs(seconds - play.start_seconds))
        else:
            strays += 1
    counts = np.bincount([min(len(found), 2) for found in errors.values()], minlength=3)
    print("Plays missed, logged once, logged more often:", *counts)
    print(f"Other starts: {strays}. Starts without an end: {2 * len(starts) - len(events)}")
    median, worst = np.quantile([found[0] for found in errors.values() if found], [0.5, 1])
    print(f"Error of a start's time of day: median {median:.1f} s, worst {worst:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=int, default=60)
    asked = parser.parse_args()
    tracks = find_audio([asked.folder]).files
    with TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)  # Icecast leaves root before it writes its logs
        catalogue = Catalogue(folder / "catalogue", create=True)
        catalogue.index(*tracks[::2], jobs=1)
        catalogue.query(tracks[0])  # compiles the kernels before the clock runs
        plays = write_programme(folder / "programme.wav", tracks[::2], tracks[1::2], asked.minutes)
        began, sizes = broadcast(folder, asked.minutes)
        print("Resident MB at each minute:", *map(round, sizes))
        lines = (folder / "events").read_text().splitlines()
        report(plays, list(map(json.loads, lines)), began)


if __name__ == "__main__":
    main()
