"""Videos with several sound tracks, and queries that cannot match."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from shingle import AudioError, Catalogue, Samples
from shingle.decoding import video_timing
from tests.conftest import FIXTURES
from tests.decoding.signals import decode
from tests.encoding import write_audio

RATE_HZ = 48_000
SILENCE = np.zeros(12 * RATE_HZ, np.float32)


def excerpt(name):
    return decode(FIXTURES / "catalogue" / name, RATE_HZ)[0][10 * RATE_HZ : 22 * RATE_HZ]


def write_master(path, tracks, fps=25, timecode="10:00:00:00"):
    with av.open(path, "w") as output:
        output.metadata["timecode"] = timecode
        video = output.add_stream("mpeg2video", rate=fps, width=32, height=32)
        streams = [output.add_stream("pcm_s16le", rate=RATE_HZ, layout="mono") for _ in tracks]
        picture, packets = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24"), []
        for picture.pts in range(round(max(map(len, tracks)) / RATE_HZ * fps)):
            packets += video.encode(picture)
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.rate, frame.time_base, frame.pts = RATE_HZ, Fraction(1, RATE_HZ), 0
            packets += stream.encode(frame)
        output.mux(packets + video.encode(None))
    return path


@pytest.mark.parametrize("suffix", [".mov", ".mxf"])
def test_every_sound_track_is_searched(six_tracks, tmp_path, suffix):
    tide, kites = excerpt("low-tide.opus"), excerpt("paper-kites.mp3")
    path = write_master(tmp_path / f"a{suffix}", [SILENCE, tide, kites, tide])
    result = Catalogue(six_tracks).query(path, mode="copy")
    streams = {Path(m.track).stem: sorted(s.stream for s in m.segments) for m in result.matches}
    assert streams == {"low-tide": [2, 4], "paper-kites": [3]}
    assert [match.coverage for match in result.matches] == pytest.approx([1, 1], abs=0.1)
    assert (result.warnings, round(result.seconds)) == ((), 12)


def test_a_lone_sound_track_has_no_number(six_tracks, tmp_path):
    path = write_master(tmp_path / "a.mov", [excerpt("low-tide.opus")])
    (match,) = Catalogue(six_tracks).query(path, mode="copy").matches
    assert {segment.stream for segment in match.segments} == {None}


def test_an_unusable_sound_track_is_named(six_tracks, tmp_path):
    catalogue, short = Catalogue(six_tracks), SILENCE[:RATE_HZ]
    result = catalogue.query(write_master(tmp_path / "a.mov", [short, excerpt("low-tide.opus")]))
    assert len(result.matches) == len(result.warnings) == 1
    assert result.warnings[0].startswith("stream 1: too short")
    with pytest.raises(AudioError, match="too short"):
        catalogue.query(write_master(tmp_path / "b.mov", [short, short]))
    with pytest.raises(AudioError, match="limit of 64"):
        catalogue.query(write_master(tmp_path / "c.mov", [short] * 65))


def test_silence_and_an_empty_catalogue_say_so(six_tracks, tmp_path):
    (warning,) = Catalogue(six_tracks).query(Samples(SILENCE, RATE_HZ)).warnings
    assert "only silence" in warning
    empty = Catalogue(tmp_path / "empty", create=True)
    (warning,) = empty.query(FIXTURES / "suspects/altered-copy.mp3").warnings
    assert "catalogue is empty" in warning


@pytest.mark.parametrize("suffix", [".mov", ".mxf"])
@pytest.mark.parametrize(
    ("fps", "timecode"), [(25, "10:00:00:00"), (Fraction(30_000, 1001), "00:59:58;00")]
)
def test_timecode(tmp_path, suffix, fps, timecode):
    timing = video_timing(write_master(tmp_path / f"a{suffix}", [SILENCE[:RATE_HZ]], fps, timecode))
    assert (timing.fps, timing.timecode, timing.drop_frame) == (fps, timecode, fps != 25)


def test_cover_art_is_no_video(tmp_path):
    assert video_timing(write_audio(tmp_path / "a.mp3", SILENCE[:9000], 8000, cover=True)) is None
