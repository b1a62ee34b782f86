import csv
import io
import json
import os
import shutil

import numpy as np
import pytest
import soundfile
from scipy.signal import resample

from shingle import Catalogue, Samples
from shingle.search.dupes import grouping
from tests.encoding import write_audio
from tools.fixtures import compose, perform

RATE_HZ = 22_050
CD_HZ = 44_100


def name_of(path):
    return path.rpartition("/")[2].partition(".")[0]


def indexed(root, files, rate_hz=RATE_HZ):
    """A catalogue of files, given as samples, or as those and a bit rate."""
    (root / "music").mkdir(exist_ok=True)
    for name, samples in files.items():
        samples, bit_rate = samples if isinstance(samples, tuple) else (samples, None)
        write_audio(root / "music" / name, samples, rate_hz, bit_rate=bit_rate)
    catalogue = Catalogue(root / "catalogue", create=True)
    assert not catalogue.index(root / "music", jobs=1).errors
    return catalogue


def pairs_of(groups):
    return {
        " ".join(sorted([name_of(pair.track), name_of(pair.other)])): pair
        for group in groups
        for pair in group.pairs
    }


def voice(seed, seconds):
    """Syllables: a gliding buzz through two formants, which change five times a second."""
    rng, times = np.random.default_rng(seed), np.arange(RATE_HZ // 5) / RATE_HZ
    syllables = []
    for _ in range(round(5 * seconds)):
        pitch_hz, formants_hz = rng.uniform(110, 220), rng.uniform([300, 1000], [900, 2600])
        harmonics_hz = pitch_hz * np.arange(1, 20)[:, None]
        levels = np.exp(-np.square((harmonics_hz - formants_hz) / 200)).sum(axis=1)
        phases = 2 * np.pi * harmonics_hz * times * (1 + rng.uniform(-0.3, 0.3) * times)
        syllables.append(levels @ np.sin(phases) * np.hanning(len(times)))
    return np.concatenate(syllables) / np.concatenate(syllables).std()


def at(start_s, end_s):
    return slice(round(start_s * RATE_HZ), round(end_s * RATE_HZ))


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """A catalogue whose audio is gone."""
    root = tmp_path_factory.mktemp("collection")
    one, two, three = (perform(compose(seed, 30), RATE_HZ) for seed in (11, 12, 13))
    reworded = one.copy()
    reworded[at(20, 22)] += one.std() * voice(0, 2)
    files = {
        "one.wav": one,
        "quiet.flac": one / 4,
        "reworded.wav": reworded,
        "two.wav": two,
        "trimmed.mp3": two[round(2.25 * RATE_HZ) :],
        "cut.wav": np.concatenate([two[: 10 * RATE_HZ], two[round(14.53 * RATE_HZ) :]]),
        "three.wav": three,
        "padded.mp3": np.pad(three, round(3.33 * RATE_HZ)),
        "excerpt.mp3": one[at(9.17, 17)],
        "cover.wav": perform(compose(13, 30), RATE_HZ, take=1, tempo=1.02, rubato=0.04),
        "quotes.wav": (quotes := np.append(one[-5 * RATE_HZ :], perform(compose(14, 25), RATE_HZ))),
        "twin.wav": quotes,
        "silence.wav": np.zeros(5 * RATE_HZ),
        "more silence.wav": np.zeros(6 * RATE_HZ),
    }
    catalogue = indexed(root, files)
    shutil.rmtree(root / "music")
    return catalogue.dupes(jobs=1)


def test_groups_hold_duplicates_and_no_cover_quotation_or_silence(collection):
    names = [sorted(name_of(p) for track in g.tracks for p in track.paths) for g in collection]
    assert sorted(names) == [
        ["cut", "trimmed", "two"],
        ["excerpt", "one", "quiet", "reworded"],
        ["padded", "three"],
        ["quotes", "twin"],
    ]


def test_without_audio_each_pair_has_its_relation_and_nothing_is_redundant(collection):
    pairs = pairs_of(collection)
    best = next(name_of(g.keep) for g in collection if len(g.files) == 4)
    expected = {
        "quotes twin": "identical",
        "one quiet": "encoding",
        "trimmed two": "edit",
        "cut two": "edit",
        "padded three": "edit",
        f"{best} reworded": "edit",
        f"excerpt {best}": "contained",
    }
    assert {names: pairs[names].relation for names in expected} == expected
    assert pairs["one quiet"].proposed_by == "minhash"
    assert len(pairs["cut two"].segments) == 2
    (segment,) = pairs[f"excerpt {best}"].segments
    assert segment.track_start - segment.query_start == pytest.approx(9.17, abs=0.1)
    (cut,), (reworded,) = (pairs[names].differences for names in ("cut two", f"{best} reworded"))
    assert (cut.what, name_of(cut.path), reworded.what) == ("extra", "two", "unchecked")
    assert (cut.start, cut.end) == pytest.approx((10, 14.5), abs=0.7)
    assert not any(g.redundant or any(file.present for file in g.files) for g in collection)


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """A song in stereo, with the voice in the middle, and what people make of one."""
    root = tmp_path_factory.mktemp("versions")
    band, side = (perform(compose(seed, 20), RATE_HZ)[at(0, 20)] / 3 for seed in (21, 22))
    music = np.column_stack([band + side / 3, band / 3 - side / 3])
    sung, other = (0.6 * music.std() * voice(seed, 20)[:, None] for seed in (1, 2))
    song = music + sung
    edits = {name: song.copy() for name in ("reworded", "muted", "censored")}
    edits["reworded"][at(12, 15)] += (other - sung)[at(12, 15)]
    edits["muted"][at(5, 8)] = 0
    edits["censored"][at(9, 9.4)] = music[at(9, 9.4)]
    files = {
        "song.flac": song,
        "small.mp3": (song / 3, 64_000),
        "late.wav": np.pad(song, [(round(0.05 * RATE_HZ), 0), (0, 0)]),
        "instrumental.flac": music,
        "karaoke.flac": song[:, 0] - song[:, 1],
        "clip.flac": song[at(4, 12)],
        **{f"{name}.mp3": samples for name, samples in edits.items()},
    }
    return root / "catalogue", indexed(root, files).dupes(jobs=1)


@pytest.mark.parametrize(
    ("name", "what", "times"),
    [
        ("instrumental", "changed", (0, 20)),
        ("karaoke", "changed", (0, 20)),
        ("reworded", "changed", (12, 15)),
        ("censored", "changed", (9, 9.4)),
        ("muted", "extra", (5, 8)),
    ],
)
def test_another_version_is_an_edit_with_what_differs(versions, name, what, times):
    (group,) = versions[1]
    pair = pairs_of([group])[f"{name} song"]
    assert pair.relation == "edit"
    assert {part.what for part in pair.differences} == {what}
    assert (pair.differences[0].start, pair.differences[-1].end) == pytest.approx(times, abs=0.5)
    assert name not in map(name_of, group.redundant)


def test_a_delayed_lossless_copy_is_as_alike_as_an_undelayed_one(versions):
    pair = pairs_of(versions[1])["late song"]
    assert (pair.relation, pair.differences) == ("encoding", ())
    assert pair.likeness > 0.98


def test_every_format_names_the_file_to_keep(shingle, versions, tmp_path, monkeypatch):
    folder, (group,) = versions
    monkeypatch.setattr(Catalogue, "dupes", lambda *_, **__: [group])  # they are known by now
    assert name_of(group.keep) == "song"
    assert sorted(map(name_of, group.redundant)) == ["late", "small"]

    def run(*options):
        return shingle("dupes", "-c", folder, *options).out

    table = run()
    assert f"[1] keep       {group.keep}\n" in table
    assert "mp3, 64 kb/s, 22.05 kHz, stereo" in table
    assert "is an edit of [1]: only [1] has its 0:05-0:08" in table
    assert run("--format", "redundant").splitlines() == list(group.redundant)
    run("-o", tmp_path / "dupes.csv")
    rows = csv.DictReader(io.StringIO((tmp_path / "dupes.csv").read_text("utf-8-sig")))
    rows = {name_of(row["path"]): row for row in rows}
    advice = [rows[name]["advice"] for name in ("song", "small", "muted")]
    assert advice == ["keep", "redundant", "version"]
    assert (rows["small"]["redundant_to"], rows["small"]["codec"]) == (group.keep, "mp3")


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """The groups of several pieces, each with hiss up to the top of a CD's range, by name."""
    root = tmp_path_factory.mktemp("graded")

    def master(seed):
        music = perform(compose(seed, 8), CD_HZ)[: 8 * CD_HZ, None] / 2
        return music + np.random.default_rng(seed).normal(0, 0.004, (len(music), 2))

    def decoded(samples, bit_rate):
        return soundfile.read(write_audio(root / "step.mp3", samples, CD_HZ, bit_rate=bit_rate))[0]

    a, b, c, d, e, f, g = map(master, range(31, 38))
    (root / "music").mkdir()
    high = resample(f, 2 * len(f))
    soundfile.write(root / "music" / "f-upsampled.flac", high, 2 * CD_HZ, "PCM_24")
    high = resample(g, 2 * len(g)) + np.random.default_rng(0).normal(0, 0.002, high.shape)
    soundfile.write(root / "music" / "g-best.flac", high, 2 * CD_HZ, "PCM_24")
    files = {
        "a-best.flac": a,
        "a-fake.flac": decoded(a, 128_000),
        "b-best.mp3": (b, 192_000),
        "b-fake.wav": decoded(b, 192_000),
        "c-best.mp3": (c, 192_000),
        "c-fake.flac": decoded(c, 96_000),
        "c-transcoded.mp3": (decoded(c, 96_000), 320_000),
        "d-best.mp3": (d, 128_000),
        "d-cut.flac": d,
        "e-best.wav": e,
        "e-mono.flac": e.mean(axis=1),
        "f-best.flac": f,
        "g-cd.flac": resample(high, len(g)),
    }
    catalogue = indexed(root, files, CD_HZ)
    os.truncate(cut := root / "music" / "d-cut.flac", cut.stat().st_size * 4 // 5)
    catalogue.index(cut, jobs=1, force=True)
    return {name_of(group.keep)[0]: group for group in catalogue.dupes(jobs=1)}


@pytest.mark.parametrize(
    ("piece", "reason", "fakes"),
    [
        ("a", "lost treble", ["a-fake"]),
        ("b", "decoded from a lossy file", ["b-fake"]),
        ("c", "lost treble", ["c-fake"]),
        ("d", "damaged", []),
        ("e", "channels", []),
        ("f", "higher sample rate", []),
        ("g", "lost treble", []),
    ],
)
def test_the_best_file_is_kept_whatever_the_others_claim(graded, piece, reason, fakes):
    group = graded[piece]
    assert name_of(group.keep) == f"{piece}-best"
    assert reason in group.reason
    assert [name_of(file.path) for file in group.files if file.from_lossy] == fakes


def test_nothing_invites_deleting_the_only_copy(shingle, songs, tmp_path):
    (music := tmp_path / "music").mkdir()
    for number, name in enumerate(["deleted", "linked", "changed", "encoded", "copied"]):
        shutil.copy(songs[number], music / f"{name}.wav")
    shutil.copy(songs[0], music / "deleted 2.wav")
    (music / "a link.wav").symlink_to(music / "linked.wav")
    (music / "hard link.wav").hardlink_to(music / "linked.wav")
    shutil.copy(songs[2], music / "changed 2.wav")
    write_audio(music / "encoded 2.mp3", *soundfile.read(songs[3]))
    shutil.copy(songs[4], music / "copied\nencoded 2.mp3")
    shutil.copy(songs[4], music / "copied.wav.wav")
    indexed(tmp_path, {})
    (music / "deleted.wav").unlink()
    (music / "encoded.wav").unlink()
    shutil.copy(songs[1], music / "changed.wav")

    run = shingle("dupes", "-c", tmp_path / "catalogue", "--format", "jsonl", "--jobs", 1)
    copied, encoded = map(json.loads, run.out.splitlines())
    assert encoded["keep"] == str(music / "encoded 2.mp3")
    assert (encoded["redundant"], len(copied["redundant"])) == ([], 2)
    assert "1 file could not be read as indexed" in run.err

    run = shingle("dupes", "-c", tmp_path / "catalogue", "--format", "redundant", "--jobs", 1)
    assert set(run.out.splitlines()) <= set(copied["redundant"])
    assert ("line break" in run.err) == ("\n" not in copied["keep"])


def test_tracks_that_share_an_intro_are_not_all_aligned_with_each_other(tmp_path, monkeypatch):
    catalogue, rate_hz, count = Catalogue(tmp_path, create=True), 11_025, 24
    intro = perform(compose(40, 6), rate_hz)[: 6 * rate_hz]
    tracks = [np.append(intro, perform(compose(50 + n, 13), rate_hz)) for n in range(count)]
    for number, samples in enumerate([*tracks, tracks[7] / 2]):
        catalogue.add(str(number), Samples(samples, rate_hz))
    aligned, overlap = [], grouping.overlap
    monkeypatch.setattr(grouping, "overlap", lambda *pair: aligned.append(1) or overlap(*pair))
    assert list(pairs_of(catalogue.dupes(jobs=1))) == ["24 7"]
    assert count < len(aligned) <= 3 * count + 4


def test_an_empty_catalogue_has_none(tmp_path):
    assert Catalogue(tmp_path, create=True).dupes() == []
