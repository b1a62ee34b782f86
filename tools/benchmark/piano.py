"""Real pianists' MIDI from the ASAP data set, rendered on Debian's sampled pianos."""

import csv
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tools.benchmark import BenchmarkError
from tools.benchmark import effects as fx
from tools.benchmark.corpus import Track, unpack
from tools.benchmark.effects import RATE

SOUNDFONTS = ("fluid-soundfont-gm", "timgm6mb-soundfont", "csound-soundfont")
ASAP_MISSING = (
    "this task needs the MIDI files of the ASAP data set (Foscarin et al., ISMIR 2020; "
    "CC BY-NC-SA 4.0). Clone github.com/fosfrancesco/asap-dataset and pass its folder as --asap"
)


def render(
    manifest: Path, asap: Path | None, cache: Path, per_piano: int
) -> Iterator[tuple[Path, str]]:
    """Each MIDI performance as audio, with its work. The piano changes every `per_piano` rows."""
    with manifest.open(encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t"))
    for number, row in enumerate(rows):
        piano = SOUNDFONTS[number // per_piano % len(SOUNDFONTS)]
        target = cache / "renders" / piano / Path(row["midi"]).with_suffix(".flac")
        if not target.exists():
            if asap is None or not (midi := asap / row["midi"]).exists():
                raise BenchmarkError(f"cannot find {row['midi']}: {ASAP_MISSING}")
            target.parent.mkdir(parents=True, exist_ok=True)
            font = max(unpack(piano, cache).rglob("*.sf2"), key=lambda p: p.lstat().st_size)
            partial = target.with_suffix(".partial.flac")
            options = ["-niq", "-r", str(RATE), "-F", str(partial)]
            subprocess.run(["fluidsynth", *options, font, midi], check=True, capture_output=True)
            partial.rename(target)
        yield target, row["work"]


def recitals(manifest: Path, asap: Path | None, cache: Path) -> list[Track]:
    """Three pianists a work on one piano: two in the catalogue, the third a stranger."""
    return [
        Track(path, len(fx.read(path)) / RATE, str(path), str(path), number % 3 < 2, work)
        for number, (path, work) in enumerate(render(manifest, asap, cache, per_piano=3))
    ]
