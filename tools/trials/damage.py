"""Randomly damaged copies of the fixtures, through the command line, under caps."""

import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "fixtures"
COMMAND = [sys.executable, "-c", "from shingle.cli import main; main()"]
BATCH_FILES = 50
QUERIED_FILES = 5  # of each batch; a query decodes as indexing does, and costs far more
BATCH_SECONDS = 60
ADDRESS_SPACE_BYTES = 2 << 30
SYMPTOMS = ("Traceback", "crashed or hung", "unexpected failure", "not enough memory")


def damaged(data: bytes, rng: random.Random) -> bytes:
    start, length = rng.randrange(len(data)), int(2 ** rng.uniform(0, 16))
    kind = rng.choice(["cut", "behead", "hole", "noise", "drop", "repeat", "flips", "header"])
    head, middle, tail = data[:start], data[start : start + length], data[start + length :]
    if kind in ("flips", "header"):
        changed = bytearray(data)
        for _ in range(int(2 ** rng.uniform(0, 10 if kind == "flips" else 5))):
            changed[rng.randrange(len(data) if kind == "flips" else 512)] = rng.randrange(256)
        return bytes(changed)
    return {
        "cut": head,
        "behead": middle + tail,
        "hole": head + bytes(length) + tail,
        "noise": head + rng.randbytes(length) + tail,
        "drop": head + tail,
        "repeat": head + middle * 3 + tail,
    }[kind]


def run(root: Path, *, copies: int, seed: int) -> Counter[str]:
    """Counts what became of the files. Raises at the first crash, hang or traceback."""
    rng, outcomes = random.Random(seed), Counter[str]()
    originals = sorted([*FIXTURES.glob("catalogue/*.*"), *FIXTURES.glob("suspects/*.*")])
    for first in range(0, copies, BATCH_FILES):
        files = []
        for number in range(first, min(first + BATCH_FILES, copies)):
            original = rng.choice(originals)
            files.append(root / f"{number}{original.suffix}")
            files[-1].write_bytes(damaged(original.read_bytes(), rng))
        catalogue, started_s = root / f"catalogue-{first}", time.monotonic()
        lines = _shingle("index", "-c", catalogue, "--jobs", "1", *files)
        _shingle("query", "-c", catalogue, "--jobs", "1", "--mode", "copy", *files[:QUERIED_FILES])
        _shingle("verify", "-c", catalogue, statuses=(0,))
        for file in files:
            said = [line for line in lines if line.startswith(f"shingle: {file}: ")]
            outcomes["read" if not said else "warned" if "warning" in said[0] else "refused"] += 1
        slowest = "slowest batch, s"
        outcomes[slowest] = max(outcomes[slowest], round(time.monotonic() - started_s))
    return outcomes


def _cap_address_space() -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES,) * 2)


def _shingle(*arguments: str | Path, statuses: tuple[int, ...] = (0, 1)) -> list[str]:
    done = subprocess.run(
        [*COMMAND, *arguments],
        capture_output=True,
        text=True,
        timeout=BATCH_SECONDS,
        preexec_fn=None if sys.platform == "win32" else _cap_address_space,
    )
    assert done.returncode in statuses, done
    assert not any(symptom in done.stderr for symptom in SYMPTOMS), done.stderr
    return done.stderr.splitlines()
