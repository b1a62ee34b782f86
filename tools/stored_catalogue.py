"""Write the small catalogue that the tests keep, to show that later releases still open it."""

import gzip
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from shingle import Catalogue, Label, Samples, Settings
from shingle.decoding import Recording
from shingle.storage.rows import FORMAT

ROOT = Path(__file__).parents[1]
TRACKS = ("harbour-lights.ogg", "low-tide.opus")
LABEL = Label(TRACKS[1], "T-2", {"owner": "Ada"})
RATE_HZ = 11_025


def stored_file(format: int) -> Path:
    return ROOT / "tests" / "upkeep" / f"format-{format}.mdb.gz"


def audio(name: str, *, start_s: int, seconds: int) -> Samples:
    blocks = Recording(ROOT / "fixtures" / "catalogue" / name, RATE_HZ).blocks()
    samples = np.concatenate([block.copy() for block in blocks])
    return Samples(samples[start_s * RATE_HZ :][: seconds * RATE_HZ], RATE_HZ)


def main() -> None:
    # Hash planes are most of so small a catalogue.
    settings = replace(Settings(), tables=1, covers=replace(Settings().covers, tables=1))
    with TemporaryDirectory() as folder:
        catalogue = Catalogue(Path(folder, "made"), create=True, settings=settings)
        for name in TRACKS:
            catalogue.add(name, audio(name, start_s=0, seconds=45))
        catalogue.label(LABEL)
        catalogue.backup(Path(folder, "compact"))
        data = Path(folder, "compact/data.mdb").read_bytes()
        stored_file(FORMAT).write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    main()
