"""Short composed tracks for the trials to index."""

from collections.abc import Iterable
from pathlib import Path

import soundfile

from tools.fixtures import compose, perform

RATE_HZ = 11_025


def write_tracks(folder: Path, seeds: Iterable[int], *, seconds: float) -> list[Path]:
    folder.mkdir(parents=True)
    paths = []
    for seed in seeds:
        paths.append(folder / f"{seed}.wav")
        soundfile.write(paths[-1], perform(compose(seed, seconds), RATE_HZ), RATE_HZ)
    return paths
