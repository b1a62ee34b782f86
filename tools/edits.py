"""The everyday uses that the benchmark's tasks leave out: long copies, edits, jingles, blends."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator

from shingle import Settings
from shingle.arrays import Floats
from shingle.decoding import Recording
from shingle.verdict.kinds import Use
from tools.benchmark import effects as fx

RATE_HZ = Settings().rate_hz
Made = Iterator[tuple[Floats, dict[str, Use]]]  # queries, each with its uses by track
Maker = Callable[[list[str], Generator], Made]


def edited(tracks: list[str], rng: Generator) -> Made:
    """A track's first 20 to 90 s, with up to five dropouts, gaps, mutes or cuts."""
    for track in map(str, rng.permutation(tracks)[:110]):
        signal = _opening(track)[: _samples(rng.uniform(20, 90))]
        pieces = np.split(signal, np.sort(rng.integers(len(signal), size=rng.integers(6))))
        for number, piece in enumerate(pieces[1:], 1):
            brief, long = _samples(0.05 * 20 ** rng.random()), _samples(rng.uniform(1, 12))
            silence = np.zeros(brief, np.float32)
            ways = piece[brief:], np.r_[silence, piece], np.r_[silence, piece[brief:]], piece[long:]
            pieces[number] = ways[rng.choice(4, p=[0.5, 0.2, 0.1, 0.2])]
        if len(signal := np.concatenate(pieces)) > _samples(5):
            yield _altered(signal, rng), {track: "copy"}


def blended(tracks: list[str], rng: Generator) -> Made:
    """Two tracks at once, all the way."""
    for pair in rng.permutation(tracks)[:120].reshape(-1, 2).tolist():
        seconds = rng.uniform(10, 30)
        one, other = (_excerpt(track, seconds, rng) for track in pair)
        yield fx.mix(one, other, rng.uniform(-4, 4)), dict.fromkeys(pair, "remix")


def beneath(track: str, other: str, rng: Generator) -> Floats:
    seconds = rng.uniform(30, 60)
    return fx.mix(
        _excerpt(track, seconds, rng), _excerpt(other, seconds, rng), rng.uniform(-17, -6)
    )


def cut_jingles(tracks: list[str], folder: Path) -> list[str]:
    """Files of 2.2 to 20 s."""
    rng, files = np.random.default_rng(0), [folder / f"{n:03}.wav" for n in range(len(tracks))]
    folder.mkdir(exist_ok=True)
    if not files[-1].exists():
        for track, file in zip(tracks, files, strict=True):
            jingle = _excerpt(track, 2.2 * 9 ** rng.random() ** 2, rng)
            soundfile.write(file, jingle / np.abs(jingle).max(), RATE_HZ)
    return list(map(str, files))


def programmes(music: list[str], jingles: list[str], rng: Generator) -> Made:
    """Jingles alone, and between other music or silence. Some of them recur."""
    for jingle in jingles[::3]:
        yield _altered(_opening(jingle), rng), {jingle: "copy"}
    for chosen in np.array_split(rng.permutation(2 * jingles), len(jingles) // 2):
        played, bed = [*chosen, *chosen[: rng.integers(3)]], _excerpt(rng.choice(music), 40, rng)
        links = np.array_split(bed * (rng.random() < 0.85), len(played))
        parts = [
            np.r_[link, _level(_opening(own))] for link, own in zip(links, played, strict=True)
        ]
        yield _altered(np.concatenate(parts), rng), dict.fromkeys(map(str, chosen), "copy")


def _altered(signal: Floats, rng: Generator) -> Floats:
    """Mostly as it is, or else with a little noise, or at another speed."""
    if (draw := rng.random()) < 0.2:
        return fx.mix(signal, fx.pink_noise(len(signal), rng), rng.uniform(5, 25))
    places = np.arange(0, len(signal), rng.uniform(0.92, 1.08) if draw < 0.4 else 1)
    return np.asarray(np.interp(places, np.arange(len(signal)), signal), np.float32)


def _opening(track: str) -> Floats:
    return np.concatenate(list(islice(Recording(track, RATE_HZ).blocks(), 4)))


def _excerpt(track: str, seconds: float, rng: Generator) -> Floats:
    signal, length = _opening(track), _samples(seconds)
    return _level(signal[rng.integers(max(len(signal) - length, 1)) :][:length])


def _level(signal: Floats) -> Floats:
    return signal / np.float32(10 * fx.rms(signal) + 1e-9)


def _samples(seconds: float) -> int:
    return round(seconds * RATE_HZ)
