"""After any series of changes, a catalogue answers as a fresh one of the same tracks does."""

import os
import shutil
from functools import cache
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from shingle import Catalogue
from shingle_index import postings
from tests.upkeep.helpers import audio_of

NAMES = st.sampled_from(["a/1.wav", "a/2.wav", "b/3.wav", "b/4.wav"])
SONGS = st.integers(0, 3)


@pytest.mark.usefixtures("quick_analysis")
def test_any_history_answers_as_a_fresh_catalogue(songs, tmp_path, monkeypatch):
    ticks = count(1)
    monkeypatch.setattr(postings, "NODE_POSTINGS", 204)  # for a deep tree
    Catalogue(tmp_path / "blank", create=True)

    def blank():
        return Catalogue(shutil.copytree(tmp_path / "blank", tmp_path / f"c{next(ticks)}"))

    def answers(catalogue):
        """For a clip of each song: its matches, with tracks named by their hashes."""
        hashes = {track.path: track.sha256 for track in catalogue.tracks()}
        results = (catalogue.query(audio_of(song, 3, 4), mode="copy") for song in songs[:4])
        return [
            [(hashes[m.track], m.kind, m.score, m.segments) for m in r.matches] for r in results
        ]

    @cache
    def fresh_answers(held):
        fresh = blank()
        fresh.index(*(songs[song] for song in held))
        return answers(fresh)

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.music = tmp_path / f"m{next(ticks)}"
            for folder in "ab":
                (self.music / folder).mkdir(parents=True)
                (self.music / folder / "cover.jpg").touch()  # or it might be a mount point
            self.catalogue = blank()
            self.files, self.indexed = {}, {}  # the song under each name

        def write(self, name, song):
            shutil.copy(songs[song], self.music / name)
            os.utime(self.music / name, (tick := next(ticks), tick))
            self.files[name] = song

        def forget(self, is_forgotten):
            self.indexed = {n: song for n, song in self.indexed.items() if not is_forgotten(n)}

        @rule(name=NAMES, song=SONGS)
        def index(self, name, song):
            self.write(name, song)
            self.catalogue.index(self.music / name)
            self.indexed[name] = song
            self.forget(lambda other: self.indexed[other] == song and other not in self.files)

        @rule(name=NAMES, song=SONGS)
        def merge(self, name, song):
            self.write(name, song)
            other = blank()
            other.index(self.music / name)
            self.catalogue.merge(other)
            self.indexed[name] = song

        @rule(name=NAMES)
        def delete_a_file(self, name):
            (self.music / name).unlink(missing_ok=True)
            self.files.pop(name, None)

        @rule(name=NAMES | st.just("a"))
        def remove(self, name):
            self.catalogue.remove(self.music / name)
            self.forget(lambda other: other.startswith(name))

        @rule()
        def remove_missing(self):
            self.catalogue.remove(missing=True)
            self.forget(lambda other: other not in self.files)

        @rule()
        def compact(self):
            self.catalogue.compact()

        @rule()
        def restore_a_backup(self):
            self.catalogue.backup(folder := tmp_path / f"b{next(ticks)}")
            self.catalogue = Catalogue(folder)

        @invariant()
        def holds_what_it_should(self):
            twins = [
                sorted(str(self.music / name) for name, own in self.indexed.items() if own == song)
                for song in set(self.indexed.values())
            ]
            assert sorted(sorted(track.paths) for track in self.catalogue.tracks()) == sorted(twins)
            assert self.catalogue.verify() == []

        def teardown(self):
            held = tuple(sorted(set(self.indexed.values())))
            expected = fresh_answers(held)
            assert [len(row) for row in expected] == [song in held for song in range(4)]
            verdicts = [[match[:2] for match in row] for row in answers(self.catalogue)]
            assert verdicts == [[match[:2] for match in row] for row in expected]
            self.catalogue.compact()
            assert answers(self.catalogue) == expected

    options = {"derandomize": True, "deadline": None, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(
        History, settings=settings(max_examples=8, stateful_step_count=25, **options)
    )
