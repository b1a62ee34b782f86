"""Arrays decode like files."""

import subprocess
import sys

import numpy as np
import pytest

from shingle.decoding import Samples
from shingle.errors import AudioError
from tests.decoding.signals import RATE_HZ, decode, music, stereo
from tests.encoding import write_audio


@pytest.mark.parametrize("rate_hz", [RATE_HZ, 48_000])
def test_an_array_gives_the_same_samples_as_its_file(tmp_path, rate_hz):
    samples = np.array([music(4, rate_hz), music(4, rate_hz, seed=1)]).T
    path = write_audio(tmp_path / "a.wav", samples, rate_hz, codec="pcm_f32le")
    np.testing.assert_array_equal(decode(Samples(samples, rate_hz))[0], decode(path)[0])


@pytest.mark.parametrize(
    ("dtype", "scale", "zero"),
    [("f2", 1, 0), ("f8", 1, 0), ("i2", 2**15, 0), (">i4", 2**31, 0), ("u1", 128, 128)],
)
def test_dtypes_share_one_scale(dtype, scale, zero):
    samples = (stereo(music(1)) * scale + zero).astype(dtype)
    np.testing.assert_allclose(decode(Samples(samples, RATE_HZ))[0], music(1), atol=0.01)


@pytest.mark.parametrize(
    ("data", "rate_hz", "cause"),
    [
        ([0.0, 0.1], 8_000, "NumPy array, not list"),
        (np.zeros(9, dtype=complex), 8_000, "floats or integers, not complex128"),
        (np.zeros((0, 2)), 8_000, "no samples"),
        (np.zeros(()), 8_000, r"not of shape \(\)"),
        (np.zeros((9, 2, 2)), 8_000, r"not of shape \(9, 2, 2\)"),
        (np.zeros((2, 8_000)), 8_000, "frames × channels"),
        (np.array([0, np.nan]), 8_000, "NaN or infinity"),
        (np.array([0, -np.inf]), 8_000, "NaN or infinity"),
        (np.zeros(9), 0, "0 Hz is outside the limits"),
        (np.zeros(9), 44.1, "must be an integer, not 44.1"),
        (np.broadcast_to(0.0, 49 * 3600 * 8_000), 8_000, "limit of 48 hours"),
    ],
)
def test_bad_samples(data, rate_hz, cause):
    with pytest.raises(AudioError, match=cause):
        Samples(data, rate_hz)


def test_libraries_load_only_when_needed(tmp_path):
    script = """
import sys
def show(): print([name for name in ("numpy", "av", "soundfile") if name in sys.modules])
from shingle.decoding import find_audio, read_list
show()
from shingle.decoding import Recording, Samples, Source
show()
list(Recording(sys.argv[1], 11025).blocks())
show()
"""
    path = write_audio(tmp_path / "a.flac", music(1), RATE_HZ)
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert output.splitlines() == ["[]", "['numpy']", "['numpy', 'av']"]
