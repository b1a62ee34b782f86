"""Measure `shingle serve` on loopback: what it adds to a query, and how it holds up under load.

    python -m tools.load_service CATALOGUE CLIP... [--clients 8] [--seconds 300]

It starts a service of its own. Memory is read from /proc, so this needs Linux.
"""

import argparse
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import httpx

from shingle import Catalogue

START_SECONDS = 180  # the first start compiles the kernels
MEMORY_SAMPLES = 10


@contextmanager
def running(catalogue: Path, *options: str) -> Iterator[tuple[str, int]]:
    """The URL and the process id of a new service on a free port."""
    command = [sys.executable, "-c", "from shingle.cli import main; main()", "serve"]
    command += ["-c", str(catalogue), "--host", "127.0.0.1", "--port", "0", *options]
    with TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
            try:
                deadline = time.monotonic() + START_SECONDS
                while not (url := re.search(r"(http://127\.0\.0\.1:\d+) ", log.read_text())):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"the service did not start:\n{log.read_text()}")
                    time.sleep(0.05)
                yield url[1], process.pid
            finally:
                process.terminate()


def workers(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for listed in lists for child in listed.read_text().split()]


def added_milliseconds(url: str, catalogue: Path, clips: list[Path], count: int) -> list[float]:
    """Each clip is searched here and by the service, which take turns at going first."""
    opened, added = Catalogue(catalogue), []
    opened.query(clips[0])
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        for turn, clip in enumerate(islice(cycle(clips), count)):
            seconds = {}
            for is_served in (True, False) if turn % 2 else (False, True):
                start = time.perf_counter()
                if is_served:
                    client.post("/query", content=clip.read_bytes()).raise_for_status()
                else:
                    opened.query(clip)
                seconds[is_served] = time.perf_counter() - start
            added.append(1000 * (seconds[True] - seconds[False]))
    return added


def _client(url: str, clips: list[Path], rounds: int, period_seconds: float) -> Counter[int]:
    """All clients keep one beat, so that their requests arrive together."""
    statuses, start = Counter[int](), time.monotonic()
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        for turn, clip in enumerate(islice(cycle(clips), rounds), 1):
            statuses[client.post("/query", content=clip.read_bytes()).status_code] += 1
            time.sleep(max(start + turn * period_seconds - time.monotonic(), 0))
    return statuses


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--period", type=float, default=5, help="between a client's requests")
    parser.add_argument("--pairs", type=int, default=100, help="for the added latency")
    asked = parser.parse_args()
    clips, rounds = asked.clips, round(asked.seconds / asked.period)
    with running(asked.catalogue, "--jobs", "1") as (url, pid):
        low, median, high = quantiles(added_milliseconds(url, asked.catalogue, clips, asked.pairs))
        print(f"Added to a query: median {median:.1f} ms, quartiles {low:.1f} and {high:.1f}")
        with ThreadPoolExecutor(asked.clients) as threads:
            clients = [
                threads.submit(_client, url, clips[n:] + clips[:n], rounds, asked.period)
                for n in range(asked.clients)
            ]
            for sample in range(1, MEMORY_SAMPLES + 1):
                time.sleep(asked.seconds / MEMORY_SAMPLES)
                sizes = " + ".join(f"{resident_mb(each):.1f}" for each in [pid, *workers(pid)])
                print(f"At {sample * asked.seconds / MEMORY_SAMPLES:.0f} s: {sizes} MB resident")
        print("Answers by status:", dict(sum((c.result() for c in clients), Counter[int]())))


if __name__ == "__main__":
    main()
