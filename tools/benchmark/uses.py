"""Tasks in which the kind of a use is the question, and one of copies that are barely there."""

from collections.abc import Iterator

import numpy as np

from tools.benchmark import effects as fx
from tools.benchmark.effects import RATE, Signal
from tools.benchmark.field import faded, placed
from tools.benchmark.tasks import Record, Studio, as_speed


def montage_task(studio: Studio, size: int) -> Iterator[Record]:
    """Twelve cuts of 2.5-20 s. Some are talked over, some fade into the next, and some recur."""
    rng = studio.rng
    for number in range(max(1, size // 3)):
        cuts: list[tuple[Signal, Record]] = []
        sound, parts, start = np.zeros(12 * 21 * RATE, np.float32), [], 0
        for _ in range(12):
            if len(cuts) > 2 and rng.random() < 0.15:
                cuts.append(cuts[rng.integers(len(cuts) - 2)])
            else:
                speed = 1 + studio.signed(0.01, 0.08) if rng.random() < 0.2 else 1
                seconds = 2.5 * 8 ** rng.random()
                cuts.append(studio.excerpt(bool(rng.random() < 0.7), seconds, *as_speed(speed)))
            (cut, part), condition = cuts[-1], str(rng.choice(["cut", "cut", "talk", "fade"]))
            fade = rng.uniform(0.2, 0.8) if condition == "fade" else 0.005
            if condition == "talk":
                cut = fx.mix(cut, studio.talk(len(cut)), rng.uniform(-12, 0))
            start = max(start - int(fade * RATE), 0)
            gain = 10 ** (rng.uniform(-4, 4) / 20) / fx.rms(cut)
            sound[start : start + len(cut)] += gain * faded(cut, fade, fade)
            parts.append(placed(part, start, len(cut), condition))
            start += len(cut)
        yield studio.save(f"montage-{number:03}", "montage", sound[:start], parts)


def mashup_task(studio: Studio, size: int) -> Iterator[Record]:
    """A long passage over other music, one that is laid in once, and one that is looped alone."""
    rng = studio.rng
    for number in range(3 * size):
        condition = ("throughout", "once", "looped")[number % 3]
        seconds = rng.uniform(
            *{"throughout": (10, 40), "once": (4, 20), "looped": (2, 8)}[condition]
        )
        speed = 1 + studio.signed(0.01, 0.15) if rng.random() < 0.5 else 1
        sample, part = studio.excerpt(True, seconds, *as_speed(speed))
        if condition == "looped":
            signal = np.tile(sample, rng.integers(3, 7))
            yield studio.save(f"looped-{number:03}", condition, signal, [part])
            continue
        start = int(rng.uniform(4, 10) * RATE) * (condition == "once")
        bed, bed_part = studio.excerpt(False, seconds + 2 * start / RATE + 0.5)
        song, place = bed[: len(sample) + 2 * start].copy(), slice(start, start + len(sample))
        song[place] = fx.mix(song[place], sample, rng.uniform(-4, 5))
        parts = [bed_part, placed(part, start, len(sample), condition)]
        yield studio.save(f"{condition}-{number:03}", condition, song, parts)


def faint_task(studio: Studio, size: int) -> Iterator[Record]:
    """Clips of 3-15 s, 6 to 18 dB below noise or a crowd, or 18 to 30 dB below one voice."""
    rng = studio.rng
    for number in range(3 * size):
        condition = ("noise", "crowd", "voice")[number % 3]
        speed = 1 + studio.signed(0.02, 0.2) if rng.random() < 0.3 else 1
        signal, part = studio.excerpt(True, rng.uniform(3, 15), *as_speed(speed))
        if condition == "crowd":
            signal = fx.reverberate(signal, rng.uniform(0.2, 0.8), rng)
        other = studio.talk(len(signal), voices=1 if condition == "voice" else 6)
        other = fx.pink_noise(len(signal), rng) if condition == "noise" else other
        level_db = rng.uniform(-18, -6) - 12 * (condition == "voice") + 4 * (speed != 1)
        yield studio.save(
            f"{condition}-{number:03}", condition, fx.mix(signal, other, level_db), [part]
        )
