"""The field tasks, which are as hard as users' own material. Keep the order of the draws."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.signal import butter, resample_poly, sosfilt

from shingle.arrays import Doubles
from tools.benchmark import effects as fx
from tools.benchmark.corpus import unpack
from tools.benchmark.effects import RATE, Signal
from tools.benchmark.tasks import AUDIBLE_RMS, Record, Studio, as_speed

VOICES = ("asterisk-core-sounds-es-g722", "asterisk-core-sounds-it-g722", "fillets-ng-data-cs")
LEVELS_DB = (-10, -15, -20, -25)
LOOP_SECONDS = {"beat": (0.9, 1.3), "half-bar": (1.3, 2), "bar": (2, 3)}
UPLOADS = ("fast", "slow", "high", "low", "reversed", "wow", "dropouts", "two-seconds")


def narration(packages: Sequence[str], cache: Path, rng: np.random.Generator) -> Signal:
    """Unbroken talk at one level: 150 utterances of each package, with short breaths between."""
    pieces = []
    for package in packages:
        files = sorted(p for p in unpack(package, cache).rglob("*") if p.is_file())
        spoken = [p for p in files if p.suffix in (".g722", ".ogg") and p.stat().st_size > 24_000]
        for number in rng.permutation(len(spoken))[:150]:
            signal = fx.read(spoken[number], 0, 12)
            loud = np.flatnonzero(np.abs(signal) > 0.03 * np.abs(signal).max(initial=0))
            if len(loud) > RATE // 2 and "monkeys" not in spoken[number].name:
                said = signal[loud[0] : loud[-1]]
                breath = np.zeros(int(rng.uniform(0.1, 0.5) * RATE), np.float32)
                pieces.append(np.concatenate([said / np.float32(fx.rms(said)), breath]))
    return np.concatenate([pieces[number] for number in rng.permutation(len(pieces))])


def faded(signal: Signal | Doubles, rise: float, fall: float) -> Signal:
    time = np.arange(len(signal)) / RATE
    gain = np.minimum(1, np.minimum(time / rise, time[::-1] / fall))
    return (signal * gain).astype(np.float32)


def placed(part: Record, start: int, length: int, condition: str) -> Record:
    span = {"query_start": start / RATE, "query_end": (start + length) / RATE}
    return part | span | {"condition": condition}


def broadcast_task(studio: Studio, size: int) -> Iterator[Record]:
    """Programmes of unbroken talk over 12 cues of 5-40 s, 10 to 25 dB below the voices."""
    rng = studio.rng
    for number in range(max(1, size // 2)):
        music: list[Signal] = []
        parts = []
        for level_db in rng.permutation(3 * LEVELS_DB):
            music.append(np.zeros(int(rng.uniform(2, 8) * RATE), np.float32))
            cue, part = studio.excerpt(bool(rng.random() < 0.8), 5 * 8 ** rng.random())
            parts.append(placed(part, sum(map(len, music)), len(cue), f"{level_db} dB"))
            music.append(faded(cue, 0.3, 0.7) * np.float32(10 ** (level_db / 20) / fx.rms(cue)))
        bed = np.concatenate([*music, np.zeros(3 * RATE, np.float32)])
        talk = fx.mix(studio.talk(len(bed)), fx.pink_noise(len(bed), rng), 40)
        yield studio.save(f"programme-{number:03}", "broadcast", bed + talk, parts)


def played_at(signal: Signal, speeds: Doubles) -> Signal:
    """As by a turntable, with a speed for each sample of the result."""
    fine = resample_poly(signal, 4, 1)
    return np.asarray(np.interp(4 * np.cumsum(speeds), np.arange(len(fine)), fine), np.float32)


def fader(studio: Studio, signal: Signal, condition: str, seconds: float) -> Signal:
    """At another tempo: held, or gliding between four settings, with or without key lock."""
    knots: Doubles = np.full(4, 1 + studio.signed(0, 0.06))
    if condition != "steady":
        knots += np.cumsum([studio.signed(0.005, 0.02) for _ in knots])
    times = np.linspace(0, seconds, len(knots))
    if condition != "keylock":
        return played_at(signal, np.interp(np.arange(seconds * RATE) / RATE, times, knots))
    moves = (f"{t} rubberband tempo {np.interp(t, times, knots):.4f}" for t in range(int(seconds)))
    graph = f"asendcmd=c='{';'.join(moves)}',rubberband=tempo={knots[0]}"
    return fx.filtered(signal, graph)[: int(seconds * RATE)]


def mix_task(studio: Studio, size: int) -> Iterator[Record]:
    """DJ sets of 9 tracks, each 90 s, that overlap by 10-25 s while their basses are swapped."""
    rng, treble = studio.rng, butter(2, 250, "highpass", fs=RATE, output="sos")
    for number in range(max(1, size // 7)):
        sound, parts, start, rise = np.zeros(9 * 90 * RATE, np.float32), [], 0, 0.1
        for condition in rng.permutation(3 * ["steady", "glide", "keylock"]):
            source, part = studio.excerpt(bool(rng.random() < 0.8), 102)
            track, fall = fader(studio, source, condition, 90), rng.uniform(10, 25)
            time = np.arange(len(track)) / RATE
            has_bass = (time > rise / 2) & (time[::-1] > fall / 2)
            swapped = np.where(has_bass, track, sosfilt(treble, track)) / fx.rms(track)
            sound[start : start + len(track)] += faded(swapped, rise / 2, fall / 2)
            parts.append(placed(part, start, len(track), str(condition)))
            start, rise = start + len(track) - int(fall * RATE), fall
        yield studio.save(f"set-{number:03}", "mix", sound[: start + int(rise * RATE)], parts)


def loop_task(studio: Studio, size: int) -> Iterator[Record]:
    """A warped sample of 1-3 s, looped for 16 s at the level of the other music around it."""
    rng = studio.rng
    for condition, lengths in LOOP_SECONDS.items():
        for number in range(size + size // 2):
            song, bed_part = studio.excerpt(False, 30)
            by_resampling = as_speed(2 ** (rng.uniform(-4, 4) / 12))
            stretched = rng.uniform(0.85, 1.15), float(rng.integers(-2, 3))
            warp = by_resampling if rng.random() < 0.5 else stretched
            sample, part = studio.excerpt(number < size, rng.uniform(*lengths), *warp)
            loop = np.resize(faded(sample, 0.005, 0.005), 16 * RATE)
            song, start = song.copy(), int(rng.uniform(3, 11) * RATE)
            place = slice(start, start + len(loop))
            song[place] += loop * np.float32(max(fx.rms(song[place]), AUDIBLE_RMS) / fx.rms(loop))
            parts = [bed_part, placed(part, start, len(sample), condition)]
            yield studio.save(f"{condition}-{number:03}", condition, song, parts)


def upload_task(studio: Studio, size: int) -> Iterator[Record]:
    """Clips of 15 s, altered as people do to get past a filter, or as a bad link does."""
    rng = studio.rng
    for condition in UPLOADS:
        for number in range(size // 2 + size // 4):
            fast, slow = rng.uniform(1.4, 2), rng.uniform(0.5, 0.72)
            warp = {
                "fast": as_speed(fast) if number % 2 else (fast, 0),
                "slow": as_speed(slow) if number % 2 else (slow, 0),
                "high": (1, rng.uniform(3.5, 7)),
                "low": (1, -rng.uniform(3.5, 7)),
            }.get(condition, (1, 0))
            seconds = 2.1 if condition == "two-seconds" else 15
            signal, part = studio.excerpt(number < size // 2, seconds, *warp)
            match condition:
                case "reversed":
                    signal = signal[::-1]
                case "wow":
                    turns = 2 * np.pi * rng.uniform(0.1, 0.6) * np.arange(len(signal)) / RATE
                    signal = played_at(signal, 1 + rng.uniform(0.01, 0.04) * np.sin(turns))
                case "dropouts":
                    pieces = np.split(signal, np.sort(rng.integers(len(signal), size=8)))
                    losses = (int(rng.uniform(0.04, 0.3) * RATE) for _ in pieces)
                    signal = np.concatenate([piece[next(losses) :] for piece in pieces])
                case "two-seconds":
                    signal = fx.mix(signal, fx.pink_noise(len(signal), rng), 10)
            yield studio.save(f"{condition}-{number:03}", condition, signal, [part])
