import librosa
import numpy as np
import pytest

from shingle.shingler.pcp import Profiles, pitch_classes
from tests.covers.music import RATE, SETTINGS, bands_of, original, piece, played, profiles_of
from tools.fixtures import compose, perform


def classes_of(samples):
    return pitch_classes(bands_of(samples), SETTINGS)


def tone(semitones, seconds=6):
    return np.sin(2 * np.pi * 440 * 2 ** (semitones / 12) * np.arange(seconds * RATE) / RATE)


@pytest.mark.parametrize(("note", "detuning"), [(0, 0), (3, 0.3), (7, -0.35)])
def test_a_tone_gives_its_class_and_tuning(note, detuning):
    profiles = profiles_of(bands_of(tone(note + detuning)))
    assert (profiles.values[:, 1].argmax(axis=1) == note).all()
    assert profiles.tuning_semitones == pytest.approx(detuning, abs=0.08)


def test_a_given_tuning_decides_between_two_classes():
    classes = classes_of(tone(0.5))
    sharp, flat = (Profiles.from_pitch_classes(classes, SETTINGS, t) for t in (0.45, -0.45))
    assert (sharp.values[3, 1].argmax(), flat.values[3, 1].argmax()) == (0, 1)


def test_profiles_follow_librosas_chroma():
    samples = perform(compose(1, 70), RATE)
    power = np.abs(librosa.stft(samples, n_fft=4096, hop_length=1323)) ** 2
    chroma = (librosa.filters.chroma(sr=RATE, n_fft=4096, base_c=False) @ power).T
    ours = profiles_of(original(1)).values.sum(axis=1)[:100]
    theirs = chroma[:500].reshape(100, 5, 12).sum(axis=1)
    assert np.median([np.corrcoef(a, b)[0, 1] for a, b in zip(ours, theirs, strict=True)]) > 0.7


def test_level_does_not_matter():
    samples = tone(0) + tone(-17) + np.random.default_rng(0).normal(0, 0.1, 6 * RATE)
    assert np.allclose(classes_of(samples), classes_of(samples / 1000), atol=0.01)


def test_silence_keeps_its_place_and_stays_zero():
    profiles = profiles_of(bands_of(np.concatenate([tone(0), np.zeros(6 * RATE), tone(5)])))
    assert len(profiles) == 30
    assert profiles.changes(SETTINGS)[:9].any()
    assert not profiles.changes(SETTINGS)[12:18].any()


def test_a_held_chord_has_no_changes():
    held = profiles_of(bands_of(tone(0, 30) + tone(-8, 30) + tone(-17, 30)))
    assert not held.changes(SETTINGS)[2:-2, 1].any()


@pytest.mark.parametrize("length", [0, 1, 150])
def test_storage_round_trip(length):
    profiles = Profiles(profiles_of(played(piece(0))).values[:length], 0.25)
    restored = Profiles.from_bytes(profiles.to_bytes())
    assert np.array_equal(restored.values, profiles.values)
    assert restored.tuning_semitones == 0.25
