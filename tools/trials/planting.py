"""Plant duplicates among real tracks, and see which of them `dupes` finds."""

import json
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import av
import numpy as np

from shingle import Catalogue
from shingle.arrays import Floats
from shingle.decoding import Recording

RATE_HZ = 22_050
CHANGES = ("encoded", "gain", "trimmed", "padded", "excerpt")
CODECS = {"mp3": "libmp3lame", "wma": "wmav2", "mp2": "mp2"}
BIT_RATE = 48_000


def plant(originals: Sequence[str], folder: Path, *, count: int, seed: int) -> None:
    """Every duplicate is a lossy mono file. `planted.json` names the original of each."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    planted = {}
    for number, chosen in enumerate(rng.permutation(len(originals))[:count]):
        change, suffix = CHANGES[number % len(CHANGES)], list(CODECS)[number % len(CODECS)]
        samples = np.concatenate(
            [block.copy() for block in Recording(originals[chosen], RATE_HZ).blocks()]
        )
        path = folder / f"{number:03}-{change}.{suffix}"
        _write(path, _changed(samples, change, rng), CODECS[suffix])
        planted[str(path)] = originals[chosen]
    (folder / "planted.json").write_text(json.dumps(planted, indent=1))


def _changed(samples: Floats, change: str, rng: np.random.Generator) -> Floats:
    if change == "gain":
        return np.asarray(np.clip(samples * 10 ** (rng.uniform(-24, 6) / 20), -1, 1), np.float32)
    if change == "trimmed":
        head, tail = (rng.uniform(0.01, 0.15, 2) * len(samples)).astype(int)
        return samples[head:-tail]
    if change == "padded":
        return np.pad(samples, (rng.uniform(0.5, 10, 2) * RATE_HZ).astype(int).tolist())
    if change == "excerpt":
        length = min(30 * RATE_HZ, len(samples) // 2)
        return samples[rng.integers(len(samples) - length) :][:length]
    return samples


def _write(path: Path, samples: Floats, codec: str) -> None:
    with av.open(str(path), "w") as output:
        stream = output.add_stream(codec, RATE_HZ, {"compression_level": "7"}, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = BIT_RATE
        frame = av.AudioFrame.from_ndarray(samples[None].copy(), "flt", "mono")
        frame.rate, frame.pts = RATE_HZ, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])


def score(catalogue: Catalogue, folder: Path, packages: Mapping[str, str]) -> dict[str, object]:
    """`packages` names that of each original. Tracks of different ones are taken as unrelated."""
    planted: dict[str, str] = json.loads((folder / "planted.json").read_text())
    started_s = time.process_time()
    groups = catalogue.dupes()
    cpu_s = time.process_time() - started_s
    pairs = {frozenset([p.track, p.other]): p for group in groups for p in group.pairs}
    found = {path: pairs.get(frozenset([path, original])) for path, original in planted.items()}
    members = [[path for track in group.tracks for path in track.paths] for group in groups]
    return {
        "found": sum(map(bool, found.values())),
        "missed": [path for path, pair in found.items() if not pair],
        "how": Counter(
            f"{Path(path).stem[4:]}: {pair.relation} by {pair.proposed_by}"
            for path, pair in found.items()
            if pair
        ),
        "groups across packages": [
            paths for paths in members if len({packages[planted.get(p, p)] for p in paths}) > 1
        ],
        "cpu_s": round(cpu_s, 1),
    }
