"""Covers whose truth is known: the songs of POP909, arranged at random and rendered.

POP909 (Wang et al., ISMIR 2020; MIT licence) gives each song's melody, a piano accompaniment, its
chords and its beats. An arrangement has its own band, key, tuning, tempo, form and liberties.
"""

import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import mido
import numpy as np
from numpy.random import Generator

from shingle.arrays import Doubles
from tools.benchmark.corpus import unpack
from tools.benchmark.piano import SOUNDFONTS

RATE_HZ = 11_025
TICKS_PER_SECOND = 960  # at MIDI's default tempo, and mido's default resolution
VOICE, COUNTER, BACKING, BASS, PAD, DRUMS = 0, 1, 2, 3, 4, 9  # channels
PROGRAMS = {  # General MIDI's, from 0
    VOICE: (52, 53, 53, 54, 54, 85, 65, 66, 40, 56, 71, 73, 22),
    COUNTER: (0, 11, 25, 27, 29, 48, 61, 73),
    BACKING: (0, 0, 4, 5, 24, 25, 25, 27, 29, 30, 46),
    BASS: (32, 33, 34, 35, 38),
    PAD: (16, 18, 48, 49, 50, 52, 89),
}
PIANO_SHARE = 0.15  # of arrangements, which are for one piano alone
ROOTS = dict(zip("CDEFGAB", (0, 2, 4, 5, 7, 9, 11), strict=True))
TRIADS = {"min": (0, 3, 7), "dim": (0, 3, 6), "hdi": (0, 3, 6), "sus": (0, 5, 7)}
MAJOR = (0, 4, 7)
Event = tuple[float, mido.Message]  # at so many seconds


class Note(NamedTuple):
    start: float  # seconds of the score
    end: float
    channel: int
    pitch: int
    velocity: float


@dataclass(frozen=True)
class Song:
    parts: dict[str, list[Note]]  # MELODY, BRIDGE and PIANO
    beats: Doubles
    chords: list[tuple[int, ...]]  # of each beat: pitch classes, the root first

    @classmethod
    def read(cls, folder: Path) -> "Song":
        midi = mido.MidiFile(folder / f"{folder.name}.mid")
        names = {m.channel: t.name for t in midi.tracks for m in t if m.type == "note_on"}
        parts: dict[str, list[Note]] = {"MELODY": [], "BRIDGE": [], "PIANO": []}
        now, held = 0.0, {}
        for message in midi:
            now += message.time
            if message.type == "note_on" and message.velocity:
                held[message.channel, message.note] = now
            elif message.type in ("note_on", "note_off"):
                start = held.pop((message.channel, message.note), now)
                parts[names[message.channel]].append(Note(start, now, 0, message.note, 80))
        rows = [line.split() for line in (folder / "chord_midi.txt").read_text().splitlines()]
        beats = np.loadtxt(folder / "beat_midi.txt")[:, 0]
        sounding = np.searchsorted([float(row[0]) for row in rows], beats + 0.05) - 1
        return cls(parts, beats, [_chord(rows[row][2]) for row in sounding])


@dataclass(frozen=True)
class Arrangement:
    path: Path
    song: str
    seconds: Doubles  # of the recording, rising
    score_seconds: Doubles  # what is played then

    def score_seconds_at(self, seconds: Doubles) -> Doubles:
        return np.asarray(np.interp(seconds, self.seconds, self.score_seconds))


def arrangements(pop909: Path, cache: Path, *, songs: Iterable[int]) -> Iterator[Arrangement]:
    """Two of each song. `pop909` holds the folders 001 to 909."""
    for number in songs:
        name = f"{number:03}"
        for take in range(2):
            path = cache / "arrangements" / f"{name}-{take}.flac"
            clock = path.with_suffix(".npy")
            if not clock.exists():
                rng = np.random.default_rng([number, take])
                midi, times = arrange(Song.read(pop909 / name), rng)
                render(midi, SOUNDFONTS[rng.integers(len(SOUNDFONTS))], path, cache)
                np.save(clock, times)
            yield Arrangement(path, name, *np.load(clock))


def arrange(song: Song, rng: Generator) -> tuple[mido.MidiFile, Doubles]:
    """A performance, and two rows: its seconds, and those of the score that are played then."""
    is_piano = rng.random() < PIANO_SHARE
    notes = sorted(_notes(song, rng, is_piano=is_piano))
    starts = np.array([note.start for note in notes])
    key, tempo = int(rng.integers(-4, 5)), np.exp(rng.normal(0, 0.09))
    rubato = rng.uniform(0.02, 0.1) if is_piano else rng.uniform(0, 0.02)
    events = list(_band(rng, is_piano=is_piano))
    clocks, now = [], 0.0
    for first, last in _form(song, rng):
        beats = song.beats[first : last + 1]
        sway = np.convolve(rng.normal(0, rubato, len(beats) + 6), np.ones(8) / 8**0.5, "valid")
        played = now + np.append(0, np.cumsum(np.diff(beats) * np.exp(sway) / tempo))
        for note in notes[slice(*starts.searchsorted(beats[[0, -1]] - 0.03))]:
            start, end = np.interp([note.start, note.end], beats, played)
            pitch = note.pitch + key * (note.channel != DRUMS)
            events += _played(note._replace(start=start, end=end, pitch=pitch), rng)
        clocks.append([played, beats])
        now = played[-1] + 1e-3
    tuning = rng.normal(0, 0.12)
    events += [(0, _bend(channel, tuning)) for channel in PROGRAMS]
    if not is_piano:
        events += _wavering(now, tuning, rng)
    return midi_file(events), np.hstack(clocks)


def midi_file(events: list[Event]) -> mido.MidiFile:
    """The events may come in any order."""
    events = sorted(events, key=lambda event: event[0])
    ticks = np.diff([round(TICKS_PER_SECOND * max(at, 0)) for at, _ in events], prepend=0)
    for (_, message), tick in zip(events, ticks.tolist(), strict=True):
        message.time = tick
    return mido.MidiFile(tracks=[mido.MidiTrack(message for _, message in events)])


def _chord(label: str) -> tuple[int, ...]:
    if label == "N":
        return ()
    name, quality = label.split(":")
    root = ROOTS[name[0]] + name.count("#") - name[1:].count("b")
    return tuple((root + step) % 12 for step in TRIADS.get(quality[:3], MAJOR))


def _form(song: Song, rng: Generator) -> list[tuple[int, int]]:
    """Spans of beats: two to three minutes of the song, with up to two cuts or repeats."""
    first = 4 * int(rng.integers(8))
    last = min(int(song.beats.searchsorted(rng.uniform(120, 190))), len(song.beats) - 1)
    spans = []
    for at in np.sort(rng.integers(first, last, rng.integers(3))).tolist():
        if first + 16 < at < last - 48:
            spans.append((first, at))
            first = at + 4 * int(rng.integers(-4, 9))
    return [*spans, (first, last)]


def _notes(song: Song, rng: Generator, *, is_piano: bool) -> Iterator[Note]:
    liberty, octave = rng.uniform(0, 0.35), 0 if is_piano else -12 * int(rng.integers(2))
    melody = song.parts["MELODY"]
    for note, following in pairwise(melody):
        pitch = following.pitch if rng.random() < liberty else note.pitch
        early = rng.normal(0, 0.4 * liberty)
        end = max(note.end, min(following.start, note.end + 0.3))
        yield Note(note.start - early, end - early, VOICE, pitch + octave, 95)
    if rng.random() < 0.3:
        yield from (note._replace(channel=COUNTER) for note in song.parts["BRIDGE"])
    chords = _reharmonised(song.chords, rng)
    if rng.random() < 0.35:
        yield from (n._replace(channel=BACKING, end=n.end + 0.3) for n in song.parts["PIANO"])
    else:
        yield from _figure(song, chords, BACKING, int(rng.integers(48, 60)), rng)
    yield from _figure(song, chords, BASS, int(rng.integers(31, 40)), rng)
    if not is_piano:
        if rng.random() < 0.5:
            yield from _figure(song, chords, PAD, int(rng.integers(52, 68)), rng)
        if rng.random() < 0.8:
            yield from _drums(song, rng)


def _reharmonised(chords: list[tuple[int, ...]], rng: Generator) -> list[tuple[int, ...]]:
    """Some chords give way, wherever they come, to another of the song's that shares a note."""
    known, share = sorted(set(chords) - {()}), rng.uniform(0, 0.4)
    swaps = {}
    for chord in known:
        if rng.random() < share:
            akin = [other for other in known if set(other) & set(chord)]
            swaps[chord] = akin[rng.integers(len(akin))]
    return [swaps.get(chord, chord) for chord in chords]


def _figure(
    song: Song, chords: list[tuple[int, ...]], channel: int, lowest: int, rng: Generator
) -> Iterator[Note]:
    """One bar's pattern of struck or broken chords, played on every chord."""
    steps = 1 if channel == PAD else int(rng.choice([1, 2, 2, 4]))  # to a beat
    is_struck = channel == PAD or (channel == BACKING and rng.random() < 0.5)
    is_played = (rng.random(4 * steps) < 0.7) | (np.arange(4 * steps) % (2 * steps) == 0)
    tones = rng.choice(3, 4 * steps, p=[0.7, 0.1, 0.2] if channel == BASS else None)
    ring = rng.uniform(0.7, 1.1 if is_struck or channel == BASS else 2.5)
    for beat, (start, end) in enumerate(pairwise(song.beats)):
        length = (end - start) / steps
        for step in range(steps):
            place, at = beat % 4 * steps + step, start + step * length
            if chords[beat] and is_played[place]:
                for tone in chords[beat] if is_struck else [chords[beat][tones[place]]]:
                    yield Note(at, at + ring * length, channel, lowest + (tone - lowest) % 12, 80)


def _drums(song: Song, rng: Generator) -> Iterator[Note]:
    kick, snare, cymbal = 36, int(rng.choice([37, 38, 40])), int(rng.choice([42, 46, 51, 54]))
    for beat, (start, end) in enumerate(pairwise(song.beats)):
        middle = (start + end) / 2
        for at, drum in (start, snare if beat % 2 else kick), (start, cymbal), (middle, cymbal):
            yield Note(at, at + 0.1, DRUMS, drum, 95)


def _band(rng: Generator, *, is_piano: bool) -> Iterator[Event]:
    for channel in (*PROGRAMS, DRUMS):
        program = 0 if is_piano or channel == DRUMS else int(rng.choice(PROGRAMS[channel]))
        volume = int(rng.integers(85 if channel == VOICE else 60, 128))
        yield 0, mido.Message("program_change", channel=channel, program=program)
        yield 0, mido.Message("control_change", channel=channel, control=7, value=volume)


def _played(note: Note, rng: Generator) -> list[Event]:
    start = max(note.start + rng.normal(0, 0.012), 0.001)
    velocity = int(np.clip(rng.normal(note.velocity, 10), 1, 127))
    key = {"channel": note.channel, "note": note.pitch}
    return [
        (start, mido.Message("note_on", velocity=velocity, **key)),
        (max(note.end - 0.04, start + 0.04), mido.Message("note_off", **key)),
    ]


def _wavering(seconds: float, tuning: float, rng: Generator) -> list[Event]:
    """A singer's vibrato and loose intonation."""
    times = np.arange(0, seconds, 0.04)
    knots = np.arange(0, seconds, 0.25)
    drift = np.interp(times, knots, rng.normal(0, rng.uniform(0.1, 0.6), len(knots)))
    vibrato = rng.uniform(0, 0.5) * np.sin(2 * np.pi * rng.uniform(4.5, 6.5) * times)
    bends = tuning + drift + vibrato
    return [(at, _bend(VOICE, semitones)) for at, semitones in zip(times, bends, strict=True)]


def _bend(channel: int, semitones: float) -> mido.Message:
    return mido.Message("pitchwheel", channel=channel, pitch=int(4095 * min(max(semitones, -2), 2)))


def render(midi: mido.MidiFile, soundfont: str, path: Path, cache: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    midi.save(path.with_suffix(".mid"))
    font = max(unpack(soundfont, cache).rglob("*.sf2"), key=lambda p: p.lstat().st_size)
    thrift = ["-C0", "-o", "synth.dynamic-sample-loading=1", "-o", "synth.polyphony=32"]
    options = ["-niq", *thrift, "-r", str(RATE_HZ)]
    command = ["fluidsynth", *options, "-F", str(path), str(font), str(path.with_suffix(".mid"))]
    subprocess.run(command, check=True, capture_output=True)
