"""A signal that never repeats, and ways to find it again after decoding."""

import numpy as np

from shingle.decoding import Recording

RATE_HZ = 11_025


def music(seconds, rate_hz=RATE_HZ, *, seed=0):
    """Gliding partials below 3 kHz: a function of time, so that every rate gives the same."""
    time_s = np.arange(round(seconds * rate_hz), dtype=np.float64) / rate_hz
    rng = np.random.default_rng(seed)
    total = np.zeros(len(time_s), dtype=np.float32)
    for centre_hz in rng.uniform(400, 2500, 3):
        glide_hz, phase = rng.uniform(0.05, 0.4), rng.uniform(0, 6)
        cycles = centre_hz * time_s + 30 / glide_hz * np.sin(2 * np.pi * glide_hz * time_s + phase)
        total += 0.2 * np.sin((2 * np.pi * (cycles % 1)).astype(np.float32))
    return total


def stereo(mono):
    return np.column_stack([mono, mono])


def decode(source, rate_hz=RATE_HZ):
    """Return all the samples, and the recording that gave them."""
    recording = Recording(source, rate_hz)
    return np.concatenate(list(recording.blocks())), recording


def assert_heard(decoded, expected, *, at_s=0.0, within_s=0.001, likeness=0.95):
    """Check that `expected`, but for its edges, is in `decoded` at the given time."""
    edge = round(0.15 * RATE_HZ)
    reach = round(within_s * RATE_HZ)
    wanted = expected[edge:-edge].astype(np.float64)
    start = round(at_s * RATE_HZ) + edge - reach
    window = decoded[start : start + len(wanted) + 2 * reach].astype(np.float64)
    assert len(window) == len(wanted) + 2 * reach, "the audio ends early"
    size = 1 << len(window).bit_length()
    products = np.fft.irfft(np.fft.rfft(window, size) * np.fft.rfft(wanted, size).conj())
    lag = products[: 2 * reach + 1].argmax()
    found = window[lag : lag + len(wanted)]
    assert found @ wanted > likeness * np.linalg.norm(found) * np.linalg.norm(wanted)
