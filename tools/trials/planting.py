"""Plant groups of duplicates whose best file is known, and see what `dupes` makes of them.

Each group is one *master*: a clip of a real track with a voice over it. Its files are some ways of
saving that master, and one other *version*, which must never be called an encoding.
"""

import os
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile

from shingle import Catalogue, DuplicateGroup
from shingle.arrays import Doubles, Floats
from shingle.decoding import Recording

RATE_HZ = 44_100
SECONDS = 24
WORD_S, SENTENCE_S = 0.4, 2.5
VOICE_DB = -6, 0  # against the music
VOICE_SPEEDS = 0.7, 1.45
VERSIONS = (
    "instrumental",
    "karaoke",
    "word silenced",
    "bleeped",
    "word reversed",
    "reworded",
    "muted",
)
# FFmpeg's options for each step that a file goes through. Raw AAC does not state its delay.
STEPS = {
    **{
        f"{rate}.mp3": f"-b:a {rate}k -compression_level 7"
        for rate in (64, 96, 128, 160, 192, 256, 320)
    },
    "32.mp3": "-b:a 32k -ar 22050 -write_xing 0",
    "64.aac": "-b:a 64k -aac_coder fast",
    "128.m4a": "-b:a 128k -aac_coder fast",
    "64.opus": "-b:a 64k -compression_level 3",
    "q2.ogg": "-q:a 2",
    "q6.ogg": "-q:a 6",
    "cd.flac": "-sample_fmt s16",
    "cd.wav": "",
    "mono.flac": "-sample_fmt s16 -ac 1",
    "96kHz.flac": "-sample_fmt s32 -ar 96000",
    "late.flac": "-sample_fmt s16 -af adelay=50:all=1",
    "excerpt.flac": "-sample_fmt s16 -ss 6 -t 10",
}
# The best file comes first. `a+b` is a file of kind b that was made from one of kind a.
RECIPES = (
    "cd.flac 128.mp3 64.aac",
    "cd.flac 128.mp3+cd.flac 64.opus",
    "192.mp3 192.mp3+cd.flac 96.mp3",
    "256.mp3 96.mp3+320.mp3 q2.ogg",
    "192.mp3 cd.flac+cut 64.mp3",
    "cd.flac mono.flac 96kHz.flac",
    "256.mp3 128.mp3+cd.wav 32.mp3",
    "160.mp3 excerpt.flac 320.mp3+hole",
    "cd.wav 320.mp3+cd.flac 320.mp3",
    "q6.ogg q6.ogg+late.flac 128.m4a",
)  # fmt: skip
ALTERED = "cut", "hole", "excerpt.flac"


def plant(
    tracks: Sequence[str], voices: Sequence[str], root: Path, *, count: int, seed: int
) -> None:
    """A folder for each group. Files are named for their steps, or for their version."""
    rng = np.random.default_rng(seed)
    speech = np.concatenate([b.copy() for v in voices for b in Recording(v, RATE_HZ).blocks()])
    root.mkdir(parents=True)
    scratch = root / "master.wav"
    clips = _clips([tracks[n] for n in rng.permutation(len(tracks))], scratch)
    for number, music in enumerate(islice(clips, count)):
        (folder := root / f"{number:03}").mkdir()
        gain = 10 ** (rng.uniform(*VOICE_DB) / 20) * music.std() / speech.std()
        # Speech is short, so each master has it at a speed of its own, or they would share audio.
        places = (
            np.arange(len(music), dtype=np.float64) * np.geomspace(*VOICE_SPEEDS, count)[number]
        )
        voice, other = (
            gain * _played(np.roll(speech, start), places)[:, None]
            for start in rng.integers(len(speech), size=2)
        )
        scale, version = 0.8 / np.abs(music + voice).max(), VERSIONS[number % len(VERSIONS)]
        soundfile.write(scratch, scale * _version(version, music, voice, other), RATE_HZ)
        _ffmpeg(scratch, STEPS["128.mp3"], folder / f"{version}.mp3")
        soundfile.write(scratch, scale * (music + voice), RATE_HZ)
        for name in RECIPES[number % len(RECIPES)].split():
            _make(scratch, folder / name)
    scratch.unlink()


def _clips(tracks: Sequence[str], scratch: Path) -> Iterator[Floats]:
    """Of the tracks that FFmpeg reads, and that are not silent there."""
    for track in tracks:
        try:
            _ffmpeg(track, f"-ss 20 -t {SECONDS} -ar {RATE_HZ} -ac 2 -c:a pcm_f32le", scratch)
        except subprocess.CalledProcessError:
            continue
        if (music := soundfile.read(scratch, dtype="float32")[0]).any():
            yield music


def _played(samples: Floats, places: Doubles) -> Floats:
    needed = np.resize(samples, int(places[-1]) + 2)
    return np.asarray(np.interp(places, np.arange(len(needed)), needed), np.float32)


def _version(name: str, music: Floats, voice: Floats, other: Floats) -> Floats:
    length = round((WORD_S if "word " in name or name == "bleeped" else SENTENCE_S) * RATE_HZ)
    pieces = voice[: len(voice) // length * length].reshape(-1, length)
    start = length * int(np.argsort(pieces.std(axis=1))[3 * len(pieces) // 4])  # a spoken one
    part, mix = slice(start, start + length), music + voice
    match name:
        case "instrumental":
            return music
        case "karaoke":
            return np.asarray((mix[:, :1] - mix[:, 1:]) / 2, np.float32)
        case "word silenced":
            mix[part] = music[part]
        case "bleeped":
            mix[part] = mix.std() * np.sin(2 * np.pi * 1000 / RATE_HZ * np.arange(length))[:, None]
        case "word reversed":
            mix[part] = music[part] + voice[part][::-1]
        case "reworded":
            mix[part] = music[part] + other[part]
        case "muted":
            mix[part] = 0
    return mix


def _make(master: Path, file: Path) -> None:
    """Its name ends in its last step, so a damaged one gets a suffix of its own."""
    first, _, last = file.name.partition("+")
    _ffmpeg(master, STEPS[first], made := master.with_name(first))
    data = made.read_bytes()
    if last in STEPS:
        _ffmpeg(made, STEPS[last], file)
    elif last:
        third = len(data) // 3
        damaged = (
            data[: 2 * third]
            if last == "cut"
            else data[:third] + bytes(20_000) + data[third + 20_000 :]
        )
        file.with_name(file.name + made.suffix).write_bytes(damaged)
    else:
        file.write_bytes(data)
    made.unlink()


def _ffmpeg(source: str | Path, options: str, target: Path) -> None:
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", "-i", source, *options.split(), target], check=True
    )


def score(catalogue: Catalogue, root: Path) -> dict[str, object]:
    started_s = sum(os.times()[:4])  # with the worker's
    groups = catalogue.dupes(jobs=1)
    cpu_s = sum(os.times()[:4]) - started_s
    by_path = {Path(file.path): group for group in groups for file in group.files}
    counts: Counter[str] = Counter()
    faults = []
    for number, folder in enumerate(sorted(root.iterdir())):
        best = folder / RECIPES[number % len(RECIPES)].split()[0]
        for file in sorted(folder.iterdir()):
            question, is_right = _check(file, best, by_path.get(best))
            counts[f"{question}: {'yes' if is_right else 'no'}"] += 1
            faults += [] if is_right else [f"{folder.name}/{file.name}: {question}"]
    return {
        **counts,
        "faults": faults,
        "groups across masters": sum(
            len({Path(f.path).parent for f in g.files}) > 1 for g in groups
        ),
        "lossless files called fakes": Counter(
            Path(file.path).name for group in groups for file in group.files if file.from_lossy
        ),
        "cpu_s": round(cpu_s, 1),
    }


def _check(file: Path, best: Path, group: DuplicateGroup | None) -> tuple[str, bool]:
    if file == best:
        return "the best is kept", bool(group and group.keep == str(best))
    if file.stem in VERSIONS or any(step in file.name for step in ALTERED):
        pairs = (
            [pair for pair in group.pairs if str(file) in (pair.track, pair.other)] if group else []
        )
        name = file.stem if file.stem in VERSIONS else "a damaged file or excerpt"
        return f"{name} is no encoding", all(pair.relation != "encoding" for pair in pairs)
    return "an encoding is redundant", bool(group and str(file) in group.redundant)
