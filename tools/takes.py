"""Takes of one piece on one sampled piano: the hardest thing to tell from a copy.

The pieces are POP909's (Wang et al., ISMIR 2020; MIT licence), in any key and at up to twice
their tempo. The players run from nearly as steady as a machine to free.
"""

from collections.abc import Iterator
from pathlib import Path

import mido
import numpy as np
from numpy.random import Generator

from tools.arrangements import Event, Song, midi_file, render
from tools.benchmark.corpus import Track
from tools.benchmark.piano import SOUNDFONTS

SECONDS = 60
REPEATED = 18, 103  # these songs are, or quote, earlier ones


def takes(pop909: Path, cache: Path, songs: range, *, freedom: float = 0) -> Iterator[Track]:
    """Two of each song. The first is in the catalogue, and the second is a stranger.

    `freedom` loosens every player's time; by 0.5, they all play with a concert pianist's rubato.
    """
    for number in (number for number in songs if number not in REPEATED):
        name = f"{number:03}"
        for take in range(2):
            path = cache / "takes" / f"{name}-{take}.flac"
            if not path.exists():
                piece, player = np.random.default_rng(number), np.random.default_rng([number, take])
                midi = _played(Song.read(pop909 / name), piece, player, freedom)
                render(midi, SOUNDFONTS[number % len(SOUNDFONTS)], path, cache)
            yield Track(path, SECONDS, str(path), str(path), take == 0, name)


def _played(song: Song, piece: Generator, player: Generator, freedom: float) -> mido.MidiFile:
    notes = sorted({*song.parts["PIANO"], *song.parts["MELODY"]})
    key, speed, pedal_s = piece.integers(-5, 6), 2 ** piece.uniform(-0.3, 1), piece.uniform(0, 0.6)
    looseness, accents = (
        freedom + piece.random() * (1 - freedom / 3),
        piece.normal(0, 9, len(notes)),
    )
    beats = song.beats[song.beats > notes[0].start - 1]
    sway = np.convolve(player.normal(0, 1, len(beats) + 4), np.ones(6) / 6**0.5, "valid")
    paces = np.exp(0.004 * 20**looseness * sway + player.normal(0, 0.04)) / speed
    played = np.append(0, np.cumsum(np.diff(beats) * paces))
    events: list[Event] = []
    for note, accent in zip(notes, accents, strict=True):
        start, end = np.interp([note.start, note.end], beats, played)
        start = max(start + player.normal(0, 0.007 + 0.015 * looseness), 0)
        end = max(end + pedal_s + player.normal(0, 0.05), start + 0.04)
        if start < SECONDS:
            velocity = int(np.clip(68 + accent + player.normal(0, 7), 20, 127))
            events.append(
                (start, mido.Message("note_on", note=note.pitch + key, velocity=velocity))
            )
            events.append((end, mido.Message("note_off", note=note.pitch + key)))
    return midi_file(events)
