"""Catalogues that releases wrote. `python -m tools.stored_catalogue` writes today's."""

import gzip
import hashlib
import json
import signal
import struct
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest

from shingle import Catalogue, CatalogueError, Label, Settings
from shingle.background.model import RECIPES, Background, Gate, Thresholds, shipped_thresholds
from shingle.settings import PRESETS
from shingle.storage import format1, stored_settings
from shingle.storage.database import Database
from shingle.storage.rows import FORMAT
from tests.upkeep.helpers import obey_permissions
from tools.stored_catalogue import LABEL, TRACKS, audio, stored_file


def unpacked(folder, format=1):
    (folder / "data.mdb").write_bytes(gzip.decompress(stored_file(format).read_bytes()))
    return folder


def edit(folder, key, change, table="meta"):
    with Database(folder).store.write() as transaction:
        transaction.put(table, key, change(transaction.get(table, key)))


def edit_json(folder, key, changes, table="meta"):
    edit(folder, key, lambda value: json.dumps(json.loads(value) | changes).encode(), table)


def finds_its_copy(catalogue):
    (match,) = catalogue.query(audio(LABEL.path, start_s=20, seconds=10)).matches
    assert (match.track, match.kind, match.id) == (LABEL.path, "copy", LABEL.id)
    assert match.segments[0].track_start == pytest.approx(20, abs=0.3)


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_it_opens_and_answers_whatever_numpy_would_draw(tmp_path, monkeypatch, format):
    stored = Catalogue(unpacked(tmp_path, format))
    monkeypatch.delattr(np.random, "default_rng")
    assert stored.verify() == []
    finds_its_copy(stored)
    assert (tmp_path / "data.mdb").read_bytes() == gzip.decompress(stored_file(format).read_bytes())


def test_todays_features_are_the_stored_ones(tmp_path):
    """If this fails, existing catalogues no longer fit, and their audio is not at hand."""
    stored = Catalogue(unpacked(tmp_path))
    stored.add("again", audio(TRACKS[0], start_s=0, seconds=40))
    ((pair,),) = (group.pairs for group in stored.dupes())
    assert (pair.other, pair.proposed_by) == (TRACKS[0], "minhash")
    assert pair.likeness > 0.97


def test_the_first_write_upgrades_it_whole_or_not_at_all(tmp_path):
    stored = Catalogue(unpacked(tmp_path))
    before = stored.tracks(), stored.info().settings
    script = (
        "import os, sys, shingle; from shingle.storage.records import Records\n"
        "Records.finish = lambda _: os.kill(os.getpid(), 9)\n"
        "shingle.Catalogue(sys.argv[1]).label(shingle.Label(sys.argv[2]))"
    )
    killed = subprocess.run([sys.executable, "-c", script, tmp_path, LABEL.path])
    assert (killed.returncode, stored.info().format) == (-signal.SIGKILL, 1)
    stored.label(Label(LABEL.path))
    again = Catalogue(tmp_path)
    assert (again.info().format, again.verify()) == (FORMAT, [])
    assert (again.tracks(), again.info().settings) == before
    finds_its_copy(stored)


def test_compaction_packs_what_format_1_wrote(tmp_path):
    def stored():
        with Database(tmp_path).read() as records:
            sizes = [
                sum(len(value) for _, value in records.transaction.items(table))
                for table in ("leaves", "profiles")
            ]
            return np.array(sizes), records.features(0)

    catalogue = Catalogue(unpacked(tmp_path))
    sizes, features = stored()
    catalogue.compact()
    assert np.all(stored()[0] < 0.9 * sizes)
    assert (stored()[1], catalogue.verify()) == (features, [])
    finds_its_copy(catalogue)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes")
def test_it_is_read_where_it_cannot_be_upgraded(run_shingle, tmp_path):
    for path in (unpacked(tmp_path) / "data.mdb", tmp_path):
        path.chmod(0o555)
    assert "id T-2" in run_shingle("list", "-c", tmp_path, preexec_fn=obey_permissions).stdout


def test_it_gets_todays_defaults_and_keeps_its_users_choices(tmp_path, monkeypatch):
    todays = replace(Settings(), false_positive_rate=0.3, false_alarm_rate=0.5)
    monkeypatch.setitem(PRESETS, "default", todays)
    edit_json(unpacked(tmp_path), b"settings", {"false_alarm_rate": 0.125})
    info = Catalogue(tmp_path).info()
    assert (info.settings.false_positive_rate, info.settings.false_alarm_rate) == (0.3, 0.125)
    assert (info.settings.tables, info.thresholds) == (1, shipped_thresholds(todays))

    own = Thresholds(*[Gate.at_rate(Background(1.9, 100, 400), 0.1)] * 2)
    edit_json(tmp_path, b"thresholds", asdict(own))
    Catalogue(tmp_path).compact()
    assert Catalogue(tmp_path).info().thresholds == own


def test_the_paper_preset_of_format_1_keeps_its_shingles_and_their_rates(tmp_path):
    def as_paper(value):
        stored = json.loads(value)
        stored |= {name: format1.PRESETS["paper"][name] for name in stored if name != "covers"}
        stored["covers"]["false_positive_rate"] = 0.01
        return json.dumps(
            stored | {"tables": 1, "false_positive_rate": 0.01, "plain_probes": 8}
        ).encode()

    edit(unpacked(tmp_path), b"settings", as_paper)
    settings, old = Catalogue(tmp_path).info().settings, RECIPES["uncentred"]
    assert settings == replace(old, tables=1, covers=replace(old.covers, tables=1))


def test_a_retired_setting_is_ignored(tmp_path):
    def choose(records):
        stored = records.rows.json(b"settings")
        records.rows.put_json(b"settings", stored | {"chosen": {"covers.retired": 1}})

    Database(unpacked(tmp_path, FORMAT)).change(choose)
    finds_its_copy(Catalogue(tmp_path))


def test_only_what_fixes_the_features_has_to_agree(tmp_path):
    chosen = replace(Settings(), false_alarm_rate=0.125)
    other = Catalogue(tmp_path / "other", create=True, settings=chosen)
    assert Catalogue(tmp_path / "other", settings="default").info().settings == chosen
    assert Catalogue(tmp_path / "plain", create=True).merge(other).added == 0


@pytest.mark.parametrize(
    ("key", "change"),
    [
        (b"planes/0", lambda value: value[:8192] + bytes(4096) + value[12288:]),
        (b"thresholds", lambda value: value.replace(b'"mean"', b'"meao"', 1)),
        (b"thresholds", lambda value: value.replace(b"115.", b"114.", 1)),
    ],
)
@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_opening_notices_damage_to_the_small_records(tmp_path, key, change, format):
    edit(unpacked(tmp_path, format), key, lambda value: change(value).replace(b"null", b"nulm"))
    with pytest.raises(CatalogueError, match="it is damaged"):
        Catalogue(tmp_path)


def test_an_old_track_gets_its_facts_and_tags_when_its_file_is_next_indexed(songs, tmp_path):
    file, digest = str(songs[0]), hashlib.sha256(songs[0].read_bytes())
    status, old = songs[0].stat(), Catalogue(unpacked(tmp_path)).tracks()[0]
    with Database(tmp_path).store.write() as transaction:  # as if its first track were this file
        transaction.put(
            "contents", digest.digest(), transaction.get("contents", bytes.fromhex(old.sha256))
        )
        stamp = struct.pack(">IQq", 0, status.st_size, status.st_mtime_ns)
        transaction.put("paths", hashlib.sha256(file.encode()).digest(), stamp)
    record = {"paths": [file], "sha256": digest.hexdigest(), "tags": {"isrc": "misread"}}
    edit_json(tmp_path, bytes(4), record, "tracks")
    stored = Catalogue(tmp_path)
    assert stored.track(file).facts is None
    assert stored.index(file, jobs=1).unchanged == 1
    track = stored.track(file)
    assert (track.facts.codec, track.size_bytes, track.tags) == ("pcm_s16le", status.st_size, {})


def test_a_preset_that_has_changed_still_names_its_old_catalogues(tmp_path, monkeypatch):
    old = replace(Settings(), covers=replace(Settings().covers, tables=1), tables=1)
    monkeypatch.setitem(format1.PRESETS, "paper", stored_settings.flat(old))
    assert (
        Catalogue(unpacked(tmp_path, FORMAT), create=True, settings="paper").info().settings == old
    )
    with pytest.raises(CatalogueError, match="tables is 1, not 4"):
        Catalogue(tmp_path, settings="default")
